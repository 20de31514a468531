package protocol

import (
	"github.com/pgpillar/pgpillar/pkg/checkup"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// The requests of a diagnosis.
const (
	// Diagnose has the master check itself and the chosen clusters' agents.
	Diagnose wire.Verb[Selection, checkup.Report] = "diagnose"
	// DiagnoseNode is the master asking an agent for its checks.
	DiagnoseNode wire.Verb[struct{}, checkup.Report] = "diagnose-node"
	// Greet is an agent asking for the master's clock and version.
	Greet wire.Verb[struct{}, checkup.Report] = "greet"
)
