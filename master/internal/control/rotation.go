package control

import (
	"context"
	"time"
)

// rotateDue says when the cluster's passwords are next worth a look.
func (c *cluster) rotateDue(context.Context) time.Duration { return c.SecretInterval }
