package agent

func (a *Agent) handleReview() {}
