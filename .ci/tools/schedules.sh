# The validator of GitHub's workflows. Those of cron and systemd come from apt.
micromamba create --quiet --yes --prefix "$scratch/schedules" -c conda-forge actionlint
export PATH=$PATH:$scratch/schedules/bin
