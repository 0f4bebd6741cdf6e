# The Python versions that the tests of old and new projects need. Those that the machine lacks come from conda-forge.
present=$(.venv/bin/python -c 'from taskmine.sandbox.backends.interpreters import installed_interpreters; print(*installed_interpreters())')
for version in 3.7 3.11 3.12 3.13; do
    if [[ " $present " != *" $version "* ]]; then
        micromamba create --quiet --yes --prefix "$scratch/python-$version" -c conda-forge "python=$version"
        export PATH=$PATH:$scratch/python-$version/bin
    fi
done
