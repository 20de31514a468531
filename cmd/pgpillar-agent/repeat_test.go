package main

import (
	"testing"

	"github.com/pgpillar/pgpillar/test/testbed"
)

func TestARepeatedFlagAddsOrIsRefused(t *testing.T) { testbed.RepeatEveryFlag(t, rootCommand) }
