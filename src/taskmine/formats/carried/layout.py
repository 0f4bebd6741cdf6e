"""The user name, paths and file names that are shared by the exporter and the programs inside an exported image."""

AGENT_USER = "agent"
PRIVATE_FOLDER = "/opt/taskmine"  # Holds taskmine's programs and their data. Only root can read it.
SNAPSHOT = PRIVATE_FOLDER + "/start.tar.gz"
# The data for building the agent's work tree, and for grading. Both are in PRIVATE_FOLDER, where the programs run.
STAGE_JOB = "stage.json"
VERIFIER_JOB = "verifier.json"
# The verifier writes these two into the folder that it is given.
GRADE_FILE = "grade.json"
REWARD_FILE = "reward.txt"
