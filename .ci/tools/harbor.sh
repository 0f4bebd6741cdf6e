# Harbor, in the oldest and the newest version that exports suit, and the swebench harness. Each needs Python 3.12.
micromamba create --quiet --yes --prefix "$scratch/formats" -c conda-forge python=3.12 docker-compose=5.5.1
for tool in harbor==0.18.0 harbor==0.26.0 swebench==5.0.2; do
    .venv/bin/uv venv --quiet --python "$scratch/formats/bin/python" "$scratch/${tool/==/-}"
    .venv/bin/uv pip install --quiet --python "$scratch/${tool/==/-}" "$tool"
done
export TASKMINE_TEST_COMPOSE=$scratch/formats/bin/docker-compose
export TASKMINE_TEST_HARBOR_OLDEST=$scratch/harbor-0.18.0/bin TASKMINE_TEST_HARBOR_NEWEST=$scratch/harbor-0.26.0/bin
export TASKMINE_TEST_SWEBENCH=$scratch/swebench-5.0.2/bin
