package hba

import (
	"errors"
	"io/fs"
	"iter"
	"net"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"
)

const (
	// maxDepth is PostgreSQL's own limit on files that name files.
	maxDepth = 10
	// maxFiles ends a set of files that name each other many times over.
	maxFiles = 1000
	// includesSince is the server_version_num from which there are include lines and regular expressions.
	includesSince = 160000
)

// Files reads what a line names with @ or include. Its errors for a missing file match fs.ErrNotExist.
type Files interface {
	Read(path string) (string, error)
	// List gives the names of the files in a folder.
	List(dir string) ([]string, error)
}

// Parse reads the text of a file for a server_version_num. Files may be nil, and a line that names another file then has a Fault.
// It checks a line's shape, and not its options: only the server knows whether it would load it.
func Parse(file, text string, version int, files Files) Rules {
	p := parser{version: version, files: files}
	return p.rules(file, text, 0)
}

type parser struct {
	version, opened int
	files           Files
}

func (p *parser) rules(file, text string, depth int) (rules Rules) {
	for number, line := range logicalLines(text) {
		fields, err := p.fields(file, line, depth)
		var found Rules
		switch {
		case err != nil, len(fields) == 0:
		case p.version >= includesSince && len(fields) == 2 && slices.Contains([]string{"include", "include_if_exists", "include_dir"}, fields[0][0].Text):
			found, err = p.include(fields[0][0].Text, beside(file, fields[1][0].Text), depth+1)
		default:
			var rule Rule
			rule, err = ruleOf(fields)
			rule.File, rule.Line = file, number
			found = Rules{rule}
		}
		if err != nil {
			found = Rules{{File: file, Line: number, Fault: err.Error()}}
		}
		rules = append(rules, found...)
	}
	return rules
}

// logicalLines joins a line that ends with a backslash to the next, and numbers each by its first.
func logicalLines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		var joined strings.Builder
		first, number := 1, 0
		for line := range strings.Lines(text) {
			line, continues := strings.CutSuffix(strings.TrimRight(line, "\r\n"), `\`)
			joined.WriteString(line)
			if number++; continues {
				continue
			}
			if !yield(first, joined.String()) {
				return
			}
			joined.Reset()
			first = number + 1
		}
		yield(first, joined.String())
	}
}

func beside(file, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join(path.Dir(file), name)
}

var errUnreadable = errors.New("it names a file that cannot be read")

func (p *parser) read(file string, depth int) (string, error) {
	if p.opened++; p.files == nil || depth > maxDepth || p.opened > maxFiles {
		return "", errUnreadable
	}
	return p.files.Read(file)
}

func (p *parser) include(directive, name string, depth int) (rules Rules, _ error) {
	files := []string{name}
	if directive == "include_dir" && p.files != nil {
		names, err := p.files.List(name)
		if err != nil {
			return nil, errUnreadable
		}
		files = nil
		for _, entry := range slices.Sorted(slices.Values(names)) {
			if strings.HasSuffix(entry, ".conf") && entry[0] != '.' {
				files = append(files, path.Join(name, entry))
			}
		}
	}
	for _, file := range files {
		text, err := p.read(file, depth)
		if err != nil && (directive != "include_if_exists" || !errors.Is(err, fs.ErrNotExist)) {
			return nil, errUnreadable
		}
		rules = append(rules, p.rules(file, text, depth)...)
	}
	return rules, nil
}

// fields splits a line, and replaces each @file with its tokens.
func (p *parser) fields(file, line string, depth int) (fields [][]Token, _ error) {
	var field []Token
	for {
		token, comma, found := nextToken(&line)
		if name, names := strings.CutPrefix(token.Text, "@"); names && name != "" && !token.Quoted {
			tokens, err := p.tokensIn(beside(file, name), depth+1)
			if err != nil {
				return nil, err
			}
			field = append(field, tokens...)
		} else if found {
			token.Regexp = p.version >= includesSince && strings.HasPrefix(token.Text, "/")
			field = append(field, token)
		}
		if !comma && len(field) > 0 {
			fields, field = append(fields, field), nil
		}
		if !found {
			return fields, nil
		}
	}
}

func (p *parser) tokensIn(file string, depth int) (tokens []Token, _ error) {
	text, err := p.read(file, depth)
	if err != nil {
		return nil, errUnreadable
	}
	for _, line := range logicalLines(text) {
		fields, err := p.fields(file, line, depth)
		if err != nil {
			return nil, err
		}
		tokens = append(tokens, slices.Concat(fields...)...)
	}
	return tokens, nil
}

// nextToken takes one from the line, and tells whether a comma follows it at once. Inside quotes, "" is one quote.
func nextToken(line *string) (token Token, comma, found bool) {
	const blanks = " \t\r"
	rest := strings.TrimLeft(*line, blanks+",")
	var text strings.Builder
	for inQuotes := false; rest != ""; rest, found = rest[1:], true {
		c := rest[0]
		if !inQuotes && strings.IndexByte(blanks+",#", c) >= 0 {
			if comma = c == ','; c == '#' {
				rest = ""
			}
			break
		}
		switch {
		case c != '"':
			text.WriteByte(c)
		case inQuotes && strings.HasPrefix(rest, `""`):
			rest = rest[1:]
			text.WriteByte(c)
		default:
			inQuotes, token.Quoted = !inQuotes, token.Quoted || text.Len() == 0
		}
	}
	*line, token.Text = rest, text.String()
	return token, comma, found
}

func ruleOf(fields [][]Token) (Rule, error) {
	errShape := errors.New("it is not TYPE DATABASE USER [ADDRESS] METHOD")
	isOption := func(t Token) bool {
		name, _, assigns := strings.Cut(t.Text, "=")
		return assigns && optionName.MatchString(name)
	}
	if len(fields) < 4 || len(fields[0]) > 1 || slices.ContainsFunc(slices.Concat(fields[:4]...), isOption) {
		return Rule{}, errShape
	}
	rule, rest := Rule{Type: Type(fields[0][0].Text), Databases: fields[1], Users: fields[2]}, fields[3:]
	switch rule.Type {
	case Local:
	case Host, HostSSL, HostNoSSL, HostGSSEnc, HostNoGSSEnc:
		rule.Address, rest = addressOf(rest)
	default:
		return Rule{}, errShape
	}
	const methods = "trust reject scram-sha-256 md5 password gss sspi ident peer ldap radius cert pam bsd oauth"
	if len(rest) == 0 || len(rest[0]) > 1 || !slices.Contains(strings.Fields(methods), rest[0][0].Text) {
		return Rule{}, errShape
	}
	rule.Method = Method(rest[0][0].Text)
	for _, option := range slices.Concat(rest[1:]...) {
		switch name, _, assigns := strings.Cut(option.Text, "="); {
		case slices.Contains([]string{"map", "clientcert", "clientname"}, name):
			rule.Options = append(rule.Options, Token{Text: option.Text}.String())
		case assigns && optionName.MatchString(name):
			rule.Options = append(rule.Options, name)
		default:
			return Rule{}, errors.New("it has an option that PostgreSQL does not know")
		}
	}
	return rule, nil
}

// optionName is narrow, because a password with a space in it and no quotes looks like an option.
var optionName = regexp.MustCompile(`^(ldap(url|tls|scheme|server|port|binddn|bindpasswd|searchattribute|searchfilter|basedn|prefix|suffix)|` +
	`radius(servers|ports|secrets|identifiers)|pamservice|pam_use_hostname|krb_realm|include_realm|compat_realm|upn_username|issuer|scope|validator|delegate_ident_mapping)$`)

// addressOf takes one field, or an address and its mask. It returns no fields if they are not valid.
func addressOf(fields [][]Token) (address string, rest [][]Token) {
	token := fields[0][0]
	if len(fields[0]) > 1 {
		return "", nil
	}
	if network, err := netip.ParsePrefix(token.Text); err == nil {
		return network.Masked().String(), fields[1:]
	}
	ip, err := netip.ParseAddr(token.Text)
	if err != nil {
		return token.String(), fields[1:]
	}
	if len(fields) < 2 {
		return "", nil
	}
	mask, err := netip.ParseAddr(fields[1][0].Text)
	if err != nil || mask.Is4() != ip.Is4() {
		return "", nil
	}
	if ones, bits := net.IPMask(mask.AsSlice()).Size(); bits > 0 {
		return netip.PrefixFrom(ip, ones).Masked().String(), fields[2:]
	}
	return ip.String() + " " + mask.String(), fields[2:] // A mask with gaps is no network.
}
