"""The names and places on which the exporter and the programs in an exported image agree."""

AGENT_USER = "agent"
PRIVATE_FOLDER = "/opt/taskmine"  # Holds the carried programs and their data. Only root can read it.
SNAPSHOT = PRIVATE_FOLDER + "/start.tar.gz"
# These two are in the private folder, which is the current folder of every carried program.
STAGE_JOB = "stage.json"
VERIFIER_JOB = "verifier.json"
# The verifier writes these two into the folder that it is given.
GRADE_FILE = "grade.json"
REWARD_FILE = "reward.txt"
