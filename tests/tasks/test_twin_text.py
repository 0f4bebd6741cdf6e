import pytest

from taskmine.tasks.twins.record import Renaming
from taskmine.tasks.twins.text import TextRenamer


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Set `doc['a']` where `a` came from `a.b = 1`.", None),
        ("A schema can load a value, as `json.loads(value)` does.", None),
        ("Pass `value`, as in `Schema(value=1).load(doc)`.", "Pass `datum`, as in `Plan(datum=1).ingest(doc)`."),
        (">>> from shop import fields, loads", ">>> from mart import slots, ingests"),
        (">>> fields.Schema(max_size=2)", ">>> slots.Plan(top_bulk=2)"),
        ("See shop/fields.py, a Schema and its max_size.", "See mart/slots.py, a Plan and its top_bulk."),
    ],
)
def test_prose_changes_only_where_it_names_code(old, new):
    names = {
        "local": {"a": "lhs", "doc": "guide"},
        "member": {"load": "ingest"},
        "module": {"shop": "mart", "fields": "slots"},
    }
    names |= {
        "keyword": {"a": "lhs", "value": "datum", "max_size": "top_bulk"},
        "global": {"Schema": "Plan", "loads": "ingests"},
    }
    renaming = Renaming(names=names, modules={"shop": "mart", "shop.fields": "mart.slots"}, packages={"shop": "mart"})
    assert TextRenamer(renaming).prose(old) == (new or old)
