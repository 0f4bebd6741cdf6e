"""Makes twins: copies of a task in which variables, functions, classes and modules have other names.

A model that reasons does as well on a twin as on its original, and a model that remembers does not. The stages are:

1. `outline` reads each Python file, and `analysis` works out what every identifier refers to.
2. `frozen_names` lists the names that cannot safely change.
3. `renaming_plan` gives every other name a new spelling, made from synonyms.
4. `twin_renderer` applies that plan to files, paths and test ids.
5. `twin_prover` runs the twin's tests. `repair` undoes parts of the plan until the tests behave like the original's.
"""
