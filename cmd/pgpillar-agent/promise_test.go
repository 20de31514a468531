package main

import (
	"flag"
	"testing"

	"github.com/pgpillar/pgpillar/test/testbed"
)

var update = flag.Bool("update", false, "rewrite the golden list")

func TestPromisedCommandsAndFlags(t *testing.T) {
	testbed.Promised(t, "testdata/commands.txt", *update, testbed.CommandLines(rootCommand()))
}
