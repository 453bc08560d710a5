"""What the tests of `autotune` share."""

import time


def dawdle(is_fast):
    time.sleep(0 if is_fast else 0.01)


def statuses(tuned):
    (results,) = tuned.results.values()
    return {next(iter(each.configuration.values())): each.status for each in results}
