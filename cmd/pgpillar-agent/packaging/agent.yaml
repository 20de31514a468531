# The pgpillar agent. To create its keys and replace this file, run:
#
# pgpillar-agent join TOKEN --patroni /etc/patroni/config.yml
#
# Relative paths start at this file's folder. Every key is described in
# /usr/share/doc/pgpillar-agent/docs/configuration.md.

# The master's address, and the keys that the agent and the master use to identify each other.
#master: tls://master.example.com:4222
#tls:
#  ca_file: /var/lib/pgpillar-agent/ca.pem
#  cert_file: /var/lib/pgpillar-agent/cert.pem
#  key_file: /var/lib/pgpillar-agent/key.pem
#seal_key_file: /var/lib/pgpillar-agent/seal-key.pem
#signing_key_file: /var/lib/pgpillar-agent/signing.pem

# The unit lets the agent write only here.
#state_dir: /var/lib/pgpillar-agent

# Patroni's configuration. For a server that no Patroni manages, write `standalone: true`.
#patroni:
#  config_file: /etc/patroni/config.yml

# The local PostgreSQL. The default uses its socket, the role "pgpillar-agent" and peer authentication.
#dsn: dbname=postgres

# The admin console of each PgBouncer process on this node.
#pgbouncer:
#  - dsn: host=/run/postgresql port=6432 user=pgpillar dbname=pgbouncer passfile=/var/lib/pgpillar-agent/pgpass

# Roles that no release may change, besides the built-in ones.
#protected_roles: []

# The time between drift checks.
#interval: 1m

# /metrics, /healthz and /readyz.
#http:
#  listen: 127.0.0.1:9471

#log:
#  level: info
#  format: text
