#!/usr/bin/python3
"""Changes files at random in a directory of its own, and checks all of them against its memory after each change.

It goes on until there is a file named stop. A restart that has rolled anything back wrongly makes it fail."""
import os
import random
import shutil
import sys

BLOCK = 4 << 20
rank = os.environ["OMPI_COMM_WORLD_RANK"]
dice = random.Random(sys.argv[1] + rank)
noise = dice.randbytes(3 * BLOCK)
top = f"shuffled-{rank}"
files, directories, held = {}, {top}, {}


def some_bytes():
    size = dice.randrange(2 * BLOCK) if dice.random() < 0.05 else dice.randrange(3000)
    start = dice.randrange(BLOCK)
    return noise[start:start + size]


def forget(path):
    if path in held:
        os.close(held.pop(path))
    files.pop(path, None)


def change(path, kind):
    data, old = some_bytes(), files.get(path)
    other = f"{dice.choice(sorted(directories))}/{dice.choice('abc')}"
    if kind == "replace" or old is None:
        with open(path, "wb") as file:
            file.write(data)
        files[path] = bytearray(data)
    elif kind == "append":
        with open(path, "ab") as file:
            file.write(data)
        old += data
    elif kind == "overwrite":
        at = dice.randint(0, len(old))
        if path not in held:
            held[path] = os.open(path, os.O_RDWR)
        os.pwrite(held[path], data, at)
        old[at:at + len(data)] = data
    elif kind == "truncate":
        del old[dice.randint(0, len(old)):]
        os.truncate(path, len(old))
    elif kind == "remove":
        forget(path)
        os.unlink(path)
    elif kind == "rename" and other != path:
        forget(path), forget(other)
        os.rename(path, other)
        files[other] = old


def change_directory():
    first, second = (f"{top}/{name}" for name in dice.sample("xy", 2))
    if first not in directories:
        os.mkdir(first)
        return directories.add(first)
    inside = {path: files[path] for path in files if path.startswith(first)}
    for path in inside:
        forget(path)
    directories.remove(first)
    if second in directories:
        return shutil.rmtree(first)
    os.rename(first, second)
    directories.add(second)
    files.update({path.replace(first, second): data for path, data in inside.items()})


def check():
    found = {}
    for directory, _, names in os.walk(top):
        assert directory in directories, directory
        for name in names:
            with open(f"{directory}/{name}", "rb") as file:
                found[file.name] = file.read()
    assert all(map(os.path.isdir, directories))
    assert found == files, [path for path in {*found, *files} if found.get(path) != files.get(path)]


os.mkdir(top)
while not os.path.exists("stop"):
    if dice.random() < 0.05:
        change_directory()
    change(f"{dice.choice(sorted(directories))}/{dice.choice('abc')}",
           dice.choice("replace append append overwrite overwrite overwrite truncate remove rename".split()))
    check()
    print("changed", flush=True)
check()
print("done")
