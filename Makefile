GO ?= go
# The end-to-end tests run binaries that they build, which Go's test cache does not see.
TEST := $(GO) test -count=1 -timeout=18m $(if $(RACE),-race)
# The oldest and the newest supported PostgreSQL.
VERSIONS ?= 14 18

.PHONY: build demo test test-versions lint clean

build:
	$(GO) build -o bin/ ./cmd/...

demo: build
	@test/with postgresql -- test/demo

test:
	test/with postgresql gpg ssh-keygen vault jinja2 $(if $(RACE),cc) -- $(TEST) ./...

test-versions:
	for version in $(VERSIONS); do \
		test/with postgresql-$$version -- $(TEST) ./states/... ./agent/internal/... ./master/internal/adopt/... ./test/cases/... || exit; \
	done

lint:
	$(GO) vet ./...
	test/with golangci-lint -- golangci-lint run ./...

clean:
	rm -rf bin
