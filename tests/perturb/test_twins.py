import ast
import json
import shutil
import tarfile

import pytest

import taskmine
from tests.support.repos import FLIT, Repo, cli, digest_of, write
from tests.support.requirements import unavailable

ORDERS = '''\
"""Orders. See `stockroom.orders.OrderBook.add_item` and :func:`total_price`."""
import enum
import json
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .pricing import apply_discount
from .rounding import round_amount

if TYPE_CHECKING:
    from stockroom.customers import CustomerRecord

__all__ = ["OrderBook", "total_price"]


class Status(enum.Enum):
    PENDING = 1


@dataclass
class LineEntry:
    unit_price: int
    quantity: int = 1


class OrderBook:
    __slots__ = ("entry_list", "owner_name", "region_code")
    encoder = json

    def __init__(self, owner_name: "CustomerRecord | None" = None, **extra_options):
        self.entry_list, self.owner_name = [], owner_name
        self.region_code = extra_options.get("region_code", "utf-8")

    def add_item(self, unit_price, *, quantity=1):
        """Keep one more.

        :param unit_price: in cents
        """
        self.entry_list.append(LineEntry(unit_price=unit_price, quantity=quantity))  # OrderBook grows

    def get(self, position):
        return {"found": self.entry_list[position]}.get("found")

    def dumps(self):
        return self.encoder.dumps(getattr(self, "owner_name"))

    def export(self, kind):
        return getattr(self, f"_export_{kind}")()

    def _export_text(self):
        width = len(self.entry_list)
        return "{width}".format(**locals())

    def __repr__(self):
        return f"<{type(self).__name__}(size={len(self.entry_list)})>"


def total_price(order_book):
    running_total = sum(entry.unit_price for entry in order_book.entry_list)
    return round_amount(apply_discount(running_total))
'''
TESTS = """\
from importlib import metadata
from unittest import mock

import pytest

import stockroom
from stockroom import orders
from stockroom.orders import OrderBook, Status


@pytest.fixture
def order_book(tmp_path):
    return OrderBook(owner_name="x", region_code="eu")


def test_basics(order_book):
    order_book.add_item(3, quantity=2)
    assert repr(order_book) == "<OrderBook(size=1)>" and order_book.export("text") == "1"
    assert (order_book.get(0).quantity, order_book.dumps(), order_book.region_code) == (2, '"x"', "eu")
    assert Status.PENDING.name == "PENDING" and OrderBook().region_code == "utf-8"


def test_patched(order_book):
    with mock.patch("stockroom.orders.apply_discount", return_value=7), mock.patch.object(orders, "round_amount", abs):
        assert stockroom.total_price(order_book) == 7


@pytest.mark.parametrize("thing", [OrderBook, orders.total_price])
def test_callable(thing):
    assert callable(thing)


def test_entry_point():
    (point,) = metadata.distribution("stockroom").entry_points
    assert point.load() is orders.total_price
"""
NEW_TEST = "\n\ndef test_total_counts_quantity(order_book):\n    order_book.add_item(3, quantity=2)\n    assert orders.total_price(order_book) == 6\n"
PROMPT = "stockroom ignores quantities: `total_price` of an OrderBook should count every unit that add_item() was given"
FILES = {
    "pyproject.toml": FLIT.replace("calc", "stockroom") + 'urls.Home = "https://example.invalid"\n[project.scripts]\nsum = "stockroom.orders:total_price"\n',
    "src/stockroom/__init__.py": "from stockroom.orders import *\n",
    "src/stockroom/orders.py": ORDERS,
    "src/stockroom/pricing.py": "from .rounding import round_amount\n\n\ndef apply_discount(gross_amount):\n    return round_amount(gross_amount)\n",
    "src/stockroom/rounding.py": b"# caf\xe9\r\n".replace(b"# ", b"# coding: latin-1\r\n# ") + b"def round_amount(raw_amount):\r\n    return round(raw_amount)\r\n",
    "src/stockroom/customers.py": "class CustomerRecord:\n    pass\n",
    "README.md": "# Stockroom\n\nUse `OrderBook` to order things.\n\n```python\nfrom stockroom.orders import total_price\n```\n",
    "tests/test_orders.py": TESTS,
}  # fmt: skip


def mine_shop(folder, files=(), fixed=()):
    repo = Repo(folder, "shop")
    repo.commit({**FILES, **dict(files)}, "Start")
    source = ORDERS.replace("sum(entry.unit_price for", "sum(entry.unit_price * entry.quantity for")
    repo.commit({"src/stockroom/orders.py": source, "tests/test_orders.py": TESTS + NEW_TEST, **dict(fixed)}, PROMPT)
    return repo.taskset, repo.task()


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return mine_shop(tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="module")
def made(original, tmp_path_factory):
    taskset = shutil.copytree(original[0], tmp_path_factory.mktemp("twinned") / "set")
    (result,) = taskmine.twin(taskset=taskset, everything=True)
    assert result.outcome == "made", result.reason
    return taskset, original[1], result


@pytest.fixture
def twinned(made, tmp_path):
    return shutil.copytree(made[0], tmp_path / "set"), *made[1:]


def snapshot(taskset, name):
    with tarfile.open(taskset / "tasks" / name / "start.tar.gz") as archive:
        return {member.name: archive.extractfile(member).read().decode("latin-1") for member in archive}


def record(taskset, name):
    return json.loads((taskset / "tasks" / name / "twin.json").read_text())


def test_the_static_rules_suffice_and_the_twin_is_a_sound_task(twinned):
    taskset, task, result = twinned
    twin = taskmine.load_task(result.twin, taskset)
    assert record(taskset, twin.id)["repairs"] == []
    assert (twin.twin_of, twin.environment, len(twin.fail_to_pass), len(twin.pass_to_pass)) == (
        task.id,
        task.environment,
        1,
        5,
    )
    assert not {*twin.fail_to_pass, *twin.pass_to_pass} & {*task.fail_to_pass, *task.pass_to_pass}
    assert [check.sound for check in taskmine.check([twin.id], taskset)] == [True]
    remembered = (taskset / "tasks" / task.id / "solution.patch").read_bytes()
    assert taskmine.grade(twin.id, taskset, patch=remembered).verdict == "did_not_apply"
    assert (result.weak, result.measures.leftovers, result.measures.solution_lines.changed) == (False, 0, 1)


def test_one_renaming_covers_code_text_and_folders(made):
    taskset, _, result = made
    files, names = snapshot(taskset, result.twin), record(taskset, result.twin)["renaming"]["names"]
    prompt = taskmine.load_task(result.twin, taskset).prompt
    everything = "\n".join([*files, *files.values(), prompt])
    for old in ("OrderBook", "total_price", "add_item", "unit_price", "entry_list", "CustomerRecord", "running_total"):
        assert old not in everything
    assert "stockroom" not in everything.lower() and "twin.json" not in everything
    assert f"`{names['global']['total_price']}` of an {names['global']['OrderBook']} should" in prompt
    assert "to order things" in files["README.md"] and "urls.Home" in files["pyproject.toml"]
    assert result.measures.modules_regrouped == 2 and any(path.count("/") == 3 for path in files)
    assert any("# caf\xe9\r\n" in text for text in files.values())
    for kept in ('"utf-8"', "PENDING", "region_code", "_export_text", "def get(", "def dumps(", "width = "):
        assert kept in everything


def test_the_same_seed_gives_the_same_bytes_and_another_another(original, made, tmp_path):
    taskset = shutil.copytree(original[0], tmp_path / "set")
    assert cli("twin", "--all", "--taskset", taskset, PYTHONHASHSEED="7").returncode == 0
    assert digest_of(taskset / "tasks") == digest_of(made[0] / "tasks")
    (second,) = taskmine.twin(taskset=taskset, everything=True, seed=2)
    assert second.measures.packages != made[2].measures.packages


def test_a_twin_follows_its_original_and_is_no_second_task(twinned):
    taskset, task, result = twinned
    table = f"id\tdecision\trole\tprompt\n{task.id}\tkeep\tdev\tAn `OrderBook` forgets how many of each thing were bought when it adds them up\n"
    assert taskmine.curate(taskset, table=write(taskset.parent, {"edits.tsv": table}) / "edits.tsv").chosen == 1
    twin = taskmine.load_task(result.twin, taskset)
    assert twin.role == "dev" and "forgets how many" in twin.prompt and "OrderBook" not in twin.prompt
    assert result.twin not in (taskset / "candidates.tsv").read_text()
    counts = [taskmine.run("nop", taskset, twins=twins, repeats=1, dry_run=True).episodes for twins in (False, True)]
    assert counts == [1, 2]
    assert [again.outcome for again in taskmine.twin(taskset=taskset)] == ["existing"]


def test_the_word_list_wins(twinned):
    taskset, _, _ = twinned
    write(
        taskset, {"twins/words.txt": "\ufeffOrder : purchase\r\nbook: ledger, register # ours\r\nprice:\r\n".encode()}
    )
    (result,) = taskmine.twin(taskset=taskset, everything=True, again=True)
    names = record(taskset, result.twin)["renaming"]["names"]["global"]
    assert names["OrderBook"] in ("PurchaseLedger", "PurchaseRegister") and names["total_price"].endswith("_price")
    write(taskset, {"twins/words.txt": "order -> purchase\n"})
    with pytest.raises(taskmine.InputError, match="line 1"):
        taskmine.twin(taskset=taskset, everything=True)


def test_repair_gives_up_one_name_and_remembers_it(tmp_path):
    hidden = "from stockroom import orders\n\n\ndef test_computed():\n    assert getattr(orders, 'yrtnEeniL'[::-1])\n"
    taskset, _ = mine_shop(tmp_path, {"tests/test_lookup.py": hidden})
    (result,) = taskmine.twin(taskset=taskset, everything=True)
    assert record(taskset, result.twin)["repairs"] == ["freeze LineEntry"]
    assert "freeze LineEntry" in (taskset / "twins/shop.yaml").read_text()


def test_a_task_that_cannot_have_a_twin_says_why_and_leaves_nothing(tmp_path):
    pinned = "def test_name():\n    assert __import__('moorkcots'[::-1])\n"
    taskset, task = mine_shop(tmp_path, {"tests/test_name.py": pinned})
    done = cli("twin", "--all", "--taskset", taskset)
    assert done.returncode == 1 and "nothing but the package renamed" in done.stdout and "test_name" in done.stdout
    assert [path.name for path in (taskset / "tasks").iterdir()] == [task.id]


def test_the_twins_code_has_the_originals_shape(made):
    def shapes(files):
        trees = (ast.parse(text.encode("latin-1")) for path, text in files.items() if path.endswith(".py") and text)
        return sorted([type(node).__name__ for node in ast.walk(tree)] for tree in trees)

    assert shapes(snapshot(made[0], made[1].id)) == shapes(snapshot(made[0], made[2].twin))


def test_a_task_on_an_old_python_has_a_twin(tmp_path, bubblewrap):
    if not {"3.6", "3.7"} & set(bubblewrap.backend.pythons()):
        unavailable("neither Python 3.6 nor 3.7 is installed")
    setup = "from setuptools import setup\nsetup(name='calc', version='1.0', py_modules=['calc'])\n"
    repo = Repo(tmp_path, day="2018-05-01").with_calc({"setup.py": setup})
    repo.fix()
    assert repo.task().environment.startswith(("python3.6", "python3.7"))
    (result,) = taskmine.twin(taskset=repo.taskset, everything=True)
    assert result.outcome == "made", result.reason
