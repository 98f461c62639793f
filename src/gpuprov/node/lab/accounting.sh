#!/bin/sh
# Starts MariaDB and slurmdbd on the controller, and returns once the database is filled.
set -eu
mariadb="--no-defaults --datadir=/var/lib/mysql --user=$(id -un) --innodb-log-file-size=8M"
mariadb="$mariadb --innodb-flush-log-at-trx-commit=0 --innodb-use-native-aio=0"

# await NAME PID COMMAND...
await() {
    name=$1 daemon=$2
    shift 2
    until "$@" >/dev/null 2>&1; do
        kill -0 "$daemon" 2>/dev/null || { echo "$name has stopped: see $name.log" >&2 && exit 1; }
        sleep 0.1
    done
}

is_new=false
if [ ! -d /var/lib/mysql ]; then
    is_new=true
    mkdir -p /var/lib
    # shellcheck disable=SC2086
    mariadb-install-db $mariadb --auth-root-authentication-method=normal --skip-test-db \
        --skip-name-resolve --force >/.lab/log/mariadb.log 2>&1 ||
        { echo "MariaDB could not make its tables: see mariadb.log" >&2 && exit 1; }
fi

# The database has no password and no port. Only this user can reach its socket.
rm -rf /run/mysqld
mkdir -m 700 /run/mysqld
# shellcheck disable=SC2086
mariadbd $mariadb --skip-networking --socket=/run/mysqld/mysqld.sock >>/.lab/log/mariadb.log 2>&1 &
await mariadb $! test -S /run/mysqld/mysqld.sock
slurmdbd -D 2>/dev/null &
await slurmdbd $! sacctmgr show cluster
! $is_new || sh -e /.boot/associations >/.lab/log/sacctmgr.log ||
    { echo "The accounts could not be made: see sacctmgr.log" >&2 && exit 1; }
