package protocol

import (
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states/hba"
)

// ReadHBA asks an agent for its node's pg_hba rules.
const ReadHBA wire.Verb[struct{}, hba.Server] = "read-hba"
