"""Credentials that look real to a scanner and open nothing."""

import random
import string


def made_up(length, alphabet=string.ascii_letters + string.digits):
    return "7" + "".join(random.Random(length).choices(alphabet, k=length - 1))


TOKEN = "ghp_" + made_up(36)
