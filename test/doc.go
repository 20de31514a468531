// Package test holds the end-to-end tests, which run the built binaries against
// real PostgreSQL, NATS, git, gpg and Vault.
package test
