#!/bin/sh
# Makes ./configure from a checkout.
exec autoreconf --install "$(dirname "$0")"
