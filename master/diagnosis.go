package master

func (m *term) serveDiagnosis(rights) {}
