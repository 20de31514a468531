package master

func (m *term) serveReview(rights) {}
