"""The twins of some task sets: how many could be made, how much changed, and how long renaming takes."""

import time
from pathlib import Path
from statistics import median

import click

import taskmine
from taskmine.api.machines import open_sandbox
from taskmine.api.tasksets import open_taskset
from taskmine.core.tree import File, Tree
from taskmine.perturb.analysis.reading import outline
from taskmine.perturb.rendering import Renderer
from taskmine.perturb.thesaurus import Thesaurus
from taskmine.perturb.twinning import plan_twin
from taskmine.prompts.evidence import stored_change
from taskmine.tasks.changes.change import Change
from taskmine.tasks.grader import Grader
from taskmine.tasks.records.task import StoredTask
from taskmine.tasks.twins.record import Measures


def _row(name: str, tasks: int, made: list[Measures]) -> str:
    shares = (
        median(s.changed / s.of for m in made for s in [getattr(m, key)]) if made else 0
        for key in ("names", "source_names")
    )
    return (
        f"{name:20} {len(made):3} of {tasks:3} | {'  '.join(f'{share:4.0%}' for share in shares)} | "
        f"{sum(bool(m.packages) for m in made):3} | {sum(bool(m.solution_lines.changed) for m in made):3} | "
        f"{sum(m.weak for m in made):3} | {median([m.leftovers for m in made] or [0]):.0f}"
    )


@click.group()
def main() -> None:
    pass


@main.command()
@click.argument("tasksets", nargs=-1, type=click.Path(path_type=Path))
@click.option("--first", type=int, help="Only so many tasks of each, by id.")
def shares(tasksets: tuple[Path, ...], first: int | None) -> None:
    print("twins | median names renamed, and without tests | package | solution changed | weak | median leftovers")
    tasks, everything = 0, list[Measures]()
    for folder in tasksets:
        results = taskmine.twin(open_taskset(folder).task_ids()[:first], folder)
        made = [result.measures for result in results if result.measures]
        print(_row(folder.name, len(results), made), *(r.reason for r in results if r.reason), sep="\n  ", flush=True)
        tasks, everything = tasks + len(results), everything + made
    print(_row("all", tasks, everything))


def _copies(tree: Tree, count: int) -> Tree:
    """Each copy's files differ, so that none is read only once."""
    code = {path: file.read() for path, file in tree.items() if path.endswith(".py")}
    more = {f"copy{n}/{path}": File.of(data + b"# %d\n" % n) for n in range(1, count) for path, data in code.items()}
    return {**tree, **more}


@main.command()
@click.argument("folder", type=click.Path(path_type=Path))
def speed(folder: Path) -> None:
    home = open_taskset(folder)
    stored, sandbox = StoredTask.load(home, home.task_ids()[0]), open_sandbox(home, None)
    settings = home.settings().for_repository(stored.task.source)
    setup, change = Grader(sandbox, stored, settings).setup, stored_change(stored, settings)
    plan_twin(sandbox, setup, change, Thesaurus(), 1)  # the environment's names are listed once
    for count in (1, 10):
        large = Change(_copies(change.start, count), _copies(change.fix, count), settings)
        lines = sum(file.read().count(b"\n") for path, file in large.start.items() if path.endswith(".py"))
        outline.cache_clear()
        began = time.perf_counter()
        planner = plan_twin(sandbox, setup, large, Thesaurus(), 1)
        renderer = Renderer(planner, planner.plan())
        renderer.tree(large.start), renderer.tree(large.fix)
        seconds = time.perf_counter() - began
        print(f"{lines:,} lines of Python: {seconds:.2f} s, or {20_000 * seconds / lines:.2f} s for 20,000.")


if __name__ == "__main__":
    main()
