package master

func (m *term) serveRotation(rights) {}
