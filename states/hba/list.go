package hba

import (
	"net/netip"
	"slices"
	"strings"
)

// List is pg_hba as Patroni keeps it, one entry for each line. It can hold a password, so it must not leave the node.
type List []string

// ListOf splits the text of a file.
func ListOf(text string) List { return strings.Split(strings.TrimSuffix(text, "\n"), "\n") }

// Text is the file that Patroni writes for the list, without its opening comment.
func (l List) Text() string { return strings.Join(l, "\n") + "\n" }

// Same tells whether the two give the same file, apart from comments and empty lines at its start.
func (l List) Same(other List) bool { return slices.Equal(l.body(), other.body()) }

func (l List) body() List {
	lines := ListOf(l.Text())
	for len(lines) > 0 && isComment(lines[0]) {
		lines = lines[1:]
	}
	return lines
}

func isComment(entry string) bool { return len(Parse("", entry, 0, nil)) == 0 && !continues(entry) }

func continues(entry string) bool { return strings.HasSuffix(strings.TrimRight(entry, "\r"), `\`) }

// LineAt gives an entry, if it is pgpillar's.
func (l List) LineAt(i int) (Line, bool) {
	if i < 0 || i >= len(l) || i > 0 && continues(l[i-1]) {
		return Line{}, false
	}
	return parseMarked(l[i])
}

// Marked lists pgpillar's lines, each once.
func (l List) Marked() (lines []Line) {
	seen := map[Line]bool{}
	for i := range l {
		if line, marked := l.LineAt(i); marked && !seen[line] {
			lines, seen[line] = append(lines, line), true
		}
	}
	return lines
}

// entry is an element of a List that has been read.
type entry struct {
	text   string
	line   Line
	marked bool
}

// Edit gives the list with pgpillar's lines added and removed. No line that stays is changed or moved.
//
// A new line goes last, ahead of any closing catch-all rejects. It goes earlier only if a wider line of pgpillar's would hide it.
func (l List) Edit(add, remove []Line) List {
	var entries []entry
	present, goes := map[Line]bool{}, SetOf(remove)
	for i, text := range l {
		if line, marked := l.LineAt(i); !marked || !goes[line] {
			entries, present[line] = append(entries, entry{text, line, marked}), marked
		}
	}
	start, end := ownBlock(entries)
	for _, line := range slices.SortedStableFunc(slices.Values(add), Line.Compare) {
		if present[line] {
			continue
		}
		at := slices.IndexFunc(entries[:start], func(e entry) bool {
			return e.marked && (e.line.Group || e.line.Role == line.Role) && line.Conflicts(e.line.Source) && line.Compare(e.line) < 0
		})
		if at >= 0 {
			start++
		} else {
			for at = end; at > start && line.Compare(entries[at-1].line) < 0; {
				at--
			}
		}
		entries, present[line], end = slices.Insert(entries, at, entry{line.String() + Marker, line, true}), true, end+1
	}
	edited := make(List, len(entries))
	for i, e := range entries {
		edited[i] = e.text
	}
	return edited
}

// SetOf indexes lines.
func SetOf(lines []Line) map[Line]bool {
	set := make(map[Line]bool, len(lines))
	for _, line := range lines {
		set[line] = true
	}
	return set
}

// ownBlock finds the marked entries just ahead of the closing rejects and their comments. There may be none.
func ownBlock(entries []entry) (start, end int) {
	end = len(entries)
	for i, e := range slices.Backward(entries) {
		if e.marked || slices.ContainsFunc(Parse("", e.text, 0, nil), func(r Rule) bool { return !r.rejectsEveryone() }) {
			break
		}
		if end < len(entries) || !isComment(e.text) {
			end = i
		}
	}
	// A line after a backslash would become part of the line before it.
	for end > 0 && continues(entries[end-1].text) {
		end--
	}
	for start = end; start > 0 && entries[start-1].marked; {
		start--
	}
	return start, end
}

func (r Rule) rejectsEveryone() bool {
	network, err := netip.ParsePrefix(r.Address)
	anywhere := r.Type == Local || r.Address == "all" || err == nil && network.Bits() == 0
	return r.Method == Reject && anywhere && slices.ContainsFunc(r.Users, func(t Token) bool { return t.is("all") }) &&
		slices.ContainsFunc(r.Databases, func(t Token) bool { return t.is("all") || t.is("replication") })
}

// ChangesFrom says, without secrets, how a file differs from before. It gives nothing if the file is before or after, or the
// start of one of them: Patroni writes it in place.
func (l List) ChangesFrom(before, after List) (changes []string) {
	body := strings.TrimSuffix(l.body().Text(), "\n")
	if strings.HasPrefix(before.body().Text(), body) || strings.HasPrefix(after.body().Text(), body) {
		return nil
	}
	for _, side := range []struct {
		verb     string
		has, not List
	}{{"add", l, ListOf(before.Text())}, {"remove", ListOf(before.Text()), l}} {
		for _, text := range side.has {
			if rules := Parse("", text, 0, nil); len(rules) > 0 && !slices.Contains(side.not, text) {
				changes = append(changes, side.verb+" `"+rules[0].String()+"`")
			}
		}
	}
	if len(changes) == 0 {
		return []string{"a change of order or of comments"}
	}
	return changes
}

// List gives the lines of the server's file.
func (s Server) List() List { return ListOf(s.Text.Reveal()) }

// WithLines gives the server with the rules that it has after an edit. Their line numbers are not brought up to date.
func (s Server) WithLines(add, remove []Line) Server {
	file, goes := s.List(), SetOf(remove)
	s.Rules = slices.DeleteFunc(slices.Clone(s.Rules), func(r Rule) bool {
		line, marked := file.LineAt(r.Line - 1)
		return r.File == s.File && marked && goes[line]
	})
	end := len(s.Rules)
	for end > 0 && s.Rules[end-1].rejectsEveryone() {
		end--
	}
	s.Rules = slices.Insert(s.Rules, end, Parse(s.File, List{}.Edit(add, nil).Text(), s.Version, nil)...)
	return s
}
