pgpillar:
  users:
<<- range .Logins>>
    <<.Name>>: {password: password-of-<<.Name>>}
<<- end>>
