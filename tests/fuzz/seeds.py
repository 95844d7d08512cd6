"""Writes a first input for each target of fuzz.c. Usage: seeds.py DIRECTORY"""
import struct
import sys
from pathlib import Path

CARD = b'{"type":"card","port":7,"stack":"x","turn":1,"addresses":[{"address":"10.0.0.1/8"},{"address":"fd::1/64"}]}\0'
SEEDS = {
    "hostfile": [b"u@a slots=2 max-slots=4 port=22 # c\n^b\n+n1\n/* x */ +e:1\n", b"a:2,[::1]:3,^b,+n0"],
    "rules": [b"rule-file-version-2\n1\n2 # x\n1\n4\n2\n0 3 0 0 1\n0x100 6 2 64\n",
              b'{"collectives":{"bcast":[{"comm_size_min":2,"comm_rank_distribution":"any","rules":[{"alg":"chain",'
              b'"msg_size_max":"inf","faninout":2,"seg_size":8,"reqs":1}]}]}}'],
    "parameters": [b"btl = 'self,sm' # c\npml_unexpected_limit=64K\ncrs_live=no\nerrmgr_host_timeout=1:30\n"
                   b"coll_tuned_bcast_algorithm=chain\nhwloc_base_binding_policy=core\n"],
    "control": [struct.pack("!II", len(CARD), 2) + CARD + b"xy"],
    "wire": [struct.pack("<IHH8sIHH", 5, 0, 0, b"frame", 0, 0, 1) + bytes(range(64))],
    "snapshot": [b'{"checksum":"0","record":{},"threads":[{"id":1,"registers":[%b]}],"packs":[{"name":"p","size":1}]}'
                 % b",".join([b"0"] * 27),
                 struct.pack("<III", 0x54564319, 0x56084025, 2) + b"\x08\x01\x06\0\0\0\x08\x10\x10\x01\x20\x04"],
}
for target, seeds in SEEDS.items():
    Path(sys.argv[1], target).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        Path(sys.argv[1], target, f"seed{number}").write_bytes(seed)
