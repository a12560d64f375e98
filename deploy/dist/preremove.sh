#!/bin/sh
# This runs before the .deb or the .rpm is removed or upgraded. The data and the user perch stay.
set -e

# On a removal, dpkg passes "remove", and rpm passes 0.
if [ "$1" = remove ] || [ "$1" = 0 ]; then
	[ ! -d /run/systemd/system ] || systemctl disable --now perch
fi
