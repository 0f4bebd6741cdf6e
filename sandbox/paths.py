"""Constants that are the same in every sandbox: the standard paths, and the id of the user `nobody`."""

TASK = "/task"
REPO = f"{TASK}/repo"
ENVIRONMENT = "/opt/environment"
PACKAGE_CACHE = "/opt/package-cache"
SCRATCH = ("/tmp", "/var/tmp", "/dev/shm")
NOBODY = 65534
