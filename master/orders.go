package master

func (m *term) serveOrders(rights) {}
