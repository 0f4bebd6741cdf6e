"""Reading Go files without running them, and removing test functions from a test file."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache

from taskmine.core.tree import File, Tree, folder_of
from taskmine.languages.go import outline
from taskmine.languages.go.modules import is_built
from taskmine.languages.parsed import Definition, ParsedCode
from taskmine.languages.reader import CodeReader
from taskmine.languages.syntax import cut, definition, field

_TEST_FUNCTION = re.compile(rb"(?m)^func\s+(?!TestMain\b)(?:Test|Example|Fuzz)\w*\s*\(")
# One imported package on a line of its own, with its alias if it has one: `yaml "gopkg.in/yaml.v3"`.
_IMPORT_LINE = re.compile(rb'(?m)^(?:import)?[ \t]*(?P<alias>\w+ +)?"(?P<path>[\w.~/-]+)"[ \t]*(//.*)?\r?\n')
_FINAL_COMMENT_LINES = re.compile(rb"(?m)(^//.*\n)*\Z")


@lru_cache(maxsize=64)
def _functions(file: File) -> dict[str, Definition]:
    source = file.read()
    functions = {}
    for node in outline.parse(file).named_children:
        body = node.child_by_field_name("body")
        if node.type == "function_declaration" and body:
            is_test = bool(_TEST_FUNCTION.match(source, node.start_byte))
            functions[field(node, "name")] = definition(source, node, body, excused=False, is_test=is_test)
    return functions


def _code_of(file: File) -> str:
    """Return a file's statements and signatures as one text, without its comments and imports."""
    parsed = outline.read(file)
    return " ".join([*parsed.statements, *(symbol.signature for symbol in parsed.symbols.values())])


def _without_orphaned_imports(original: File, shortened: File) -> File:
    """Return `shortened` without the imports that it no longer uses, since Go refuses to compile an unused import.

    `shortened` is the file `original` with some code cut out. Only imports that `original` did use are removed.
    """
    code_before = _code_of(original)
    code_after = _code_of(shortened)
    orphaned = []
    for line in _IMPORT_LINE.finditer(shortened.read()):
        without_version = re.sub(rb"[./]v\d+$", b"", line["path"])
        package = (line["alias"] or without_version.rpartition(b"/")[2]).strip().decode()
        use = re.compile(rf"\b{re.escape(package)}\.")
        if use.search(code_before) and not use.search(code_after):
            orphaned.append(line.span())
    return cut(shortened, orphaned)


class GoReader(CodeReader):
    """Finds the tests and definitions in Go files, by parsing them with tree-sitter.

    A subtest such as `TestAdd/negative` is treated as one case of its test function, `TestAdd`.
    """

    def is_test_module(self, path: str, in_test_folder: bool, tree: Callable[[], Tree]) -> bool:
        if not path.endswith("_test.go") or not is_built(path) or path not in tree():
            return False
        return bool(_TEST_FUNCTION.search(tree()[path].read()))

    def test_name(self, test: str) -> str:
        return test.partition("::")[2].partition("/")[0]

    def definitions(self, file: File) -> dict[str, Definition]:
        return _functions(file)

    def count_tests(self, file: File) -> int:
        return max(1, len(_TEST_FUNCTION.findall(file.read())))

    def without_tests(self, file: File, names: Collection[str]) -> File:
        """Return a file without the named functions, their comments, and the imports that only they used."""
        spans = []
        for name, function in _functions(file).items():
            if name in names:
                comment = _FINAL_COMMENT_LINES.search(file.read()[: function.start])
                spans.append((comment.start() if comment else function.start, function.end))
        return _without_orphaned_imports(file, cut(file, spans))

    def module_name(self, path: str, roots: Sequence[str]) -> str:
        """Return the folder of a Go file as its importable name, since Go imports whole packages and not files.

        `calc/add.go` gives `calc`, and a file at the top of the repository gives "". `roots` is not used.
        """
        return folder_of(path).strip(".")

    def read_code(self, path: str, file: File) -> ParsedCode:
        return outline.read(file)
