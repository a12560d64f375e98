#!/bin/sh
# This runs after the .deb or the .rpm is installed or upgraded. It never enables the service.
set -e

getent passwd perch >/dev/null ||
	useradd --system --user-group --home-dir /var/lib/perch --no-create-home --shell /usr/sbin/nologin perch
[ -e /var/lib/perch ] || install -d -o perch -g perch -m 700 /var/lib/perch

# On a first installation, dpkg passes "configure" and no older version, and rpm passes 1.
if [ "$1:${2-}" = configure: ] || [ "$1" = 1 ]; then
	# The starter config needs a secret, and each machine must have its own.
	if [ ! -e /etc/perch/bird.secret ]; then
		starter="$(mktemp -d)"
		/usr/bin/perch init "$starter" >/dev/null
		install -o perch -g perch -m 600 "$starter/bird.secret" /etc/perch/bird.secret
		rm -r "$starter"
	fi
	# A secret file that root has Perch write belongs to the folder's owner, so the service can read it.
	chown perch:perch /etc/perch
	echo "Edit /etc/perch/perch.yaml, and then run: systemctl enable --now perch"
fi

if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	systemctl try-restart perch
fi
