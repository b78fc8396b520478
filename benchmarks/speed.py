"""Time airschool through every interface, and beside its peers.

It needs `make peers`, and an idle machine.
"""

import argparse

import commands
import throughput


def main():
    groups = [*commands.GROUPS, *throughput.JOBS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=groups, help=f"all, or some of: {', '.join(groups)}")
    parser.add_argument("--rounds", type=int, help="of each whole command; by default 5 for hover, else 1")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(groups):
        parser.error(f"there is no group {unknown.pop()}")
    for group in arguments.groups:
        if group in commands.GROUPS:
            commands.time_group(group, arguments.rounds)
        else:
            throughput.compare(group)
        print()


if __name__ == "__main__":
    main()
