# The pgpillar master. To create its keys and replace this file, run:
#
# pgpillar master init /var/lib/pgpillar --config /etc/pgpillar/master.yaml --pillar URL --listen 0.0.0.0:4222
#
# Relative paths start at this file's folder. Every key is described in
# /usr/share/doc/pgpillar/docs/configuration.md.

# Keys, store, audit trail and git cache. The unit lets the master write only here.
#data_dir: /var/lib/pgpillar

# Where the broker listens, and the name by which agents and operators reach it.
#listen: 127.0.0.1:4222
#address: 127.0.0.1

# The pillar's git repository: a path, or an https or ssh URL.
#pillar:
#  url: https://git.example.com/db/pillar.git
#  branch: main
#  token_file: git-token
#poll_interval: 30s

# The keys that decrypt the pillar's secrets.
#gpg:
#  key_files: [/var/lib/pgpillar/keys/gpg-key.asc]

# How many roles and grants one release may remove without an override.
#brake: 10

# /metrics, /healthz and /readyz.
#http:
#  listen: 127.0.0.1:9470

#log:
#  level: info
#  format: text
