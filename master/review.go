package master

func (m *Master) serveReview(rights) {}
