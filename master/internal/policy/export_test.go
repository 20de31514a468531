package policy

import "time"

func (s *Set) SetTimeout(timeout time.Duration) { s.timeout = timeout }
