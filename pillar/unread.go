package pillar

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/pillar/internal/roots"
)

// Survey is what Tree.Unread needs to know of the fleet.
type Survey struct {
	// Inputs are those of the clusters' renderings.
	Inputs []Inputs
	// Unlisted says that there may be other clusters, which nothing lists.
	Unlisted bool
	// Cluster is the one to render an unread file for, in order to see what it holds.
	Cluster Cluster
	// Declares tells whether data was meant as desired state. The test is less strict for
	// an SLS file in a pillar root, because any other file may be plain data.
	Declares func(data *Node, isSLS bool) bool
}

// maxOtherBytes avoids reading the large files that are not named as SLS files.
const maxOtherBytes = 1 << 20

var (
	// notPillar matches the names of pages, programs, and copies that were set aside on purpose.
	notPillar = regexp.MustCompile(`(?i)(?:~|\.(?:md|markdown|rst|adoc|html|txtar|rego|go|py|sh|diff|patch|example|sample|dist|disabled|off|bak|old|orig|rej))$`)
	// mayDeclare avoids rendering most files.
	mayDeclare = regexp.MustCompile(`(?i)users|groups|databases|grants|` + stateKey)
	// stateInText finds the desired state in a file that does not render, or not for this cluster.
	stateInText = regexp.MustCompile(`(?m)^["']?` + stateKey + `["']? *:.*?(?:\n\s*(?:#|\{[%#]).*)*\s+\{?["']?(?:users|groups|databases|grants)["']? *:`)
	// asksForFiles finds an include, an import or the environment of a top file.
	asksForFiles = regexp.MustCompile(`(?m)\binclude\b|\bimport|^(?:` + saltenv + `|\{\{.*\}\}):`)
	macroInText  = regexp.MustCompile(`\{%[-+]?\s*macro\b`)
)

// Unread warns of each file that was meant to declare something, and that none of the
// surveyed renderings read, whether as an SLS file or from a template.
func (t *Tree) Unread(ctx context.Context, survey Survey) []*Error {
	read := t.filesIn(survey.Inputs...)
	suspects := slices.DeleteFunc(t.roots.All(t.isExcluded), func(f roots.File) bool {
		return read[f.Path] != nil || !t.meantToDeclare(ctx, f, survey)
	})
	if len(suspects) == 0 {
		return nil
	}
	r := newRendering(ctx, t, survey.Cluster)
	r.everyTarget = true
	r.pillar() // Files for other clusters may well fail for this one. What counts is that they were asked for.
	targeted := t.filesIn(r.inputs())

	var warnings []*Error
	for _, f := range suspects {
		if !survey.Unlisted || targeted[f.Path] == nil && !namedByTemplate(f, targeted) {
			warnings = append(warnings, &Error{Position{File: f.Path}, "no cluster reads this file: " + t.whyUnread(f, targeted[f.Path] != nil)})
		}
	}
	return warnings
}

// filesIn returns by path the files that renderings read.
func (t *Tree) filesIn(all ...Inputs) map[string]*file {
	files := map[string]*file{}
	for _, inputs := range all {
		for _, a := range inputs.answers {
			if a.kind != forText {
				continue
			}
			if f, err := t.file(a.name); err == nil {
				files[f.path] = f
			}
		}
	}
	return files
}

// isExcluded tells the folders that hold examples, or another pillar or repository.
func (t *Tree) isExcluded(folder string) bool {
	return slices.Contains([]string{"docs", "examples", "testdata"}, path.Base(folder)) ||
		slices.ContainsFunc([]string{"fleet.yaml", ".git"}, func(mark string) bool {
			_, err := fs.Lstat(t.source, path.Join(folder, mark))
			return err == nil
		})
}

func (t *Tree) meantToDeclare(ctx context.Context, candidate roots.File, survey Survey) bool {
	isSLS := candidate.Name != "" && path.Ext(candidate.Path) == ".sls"
	info, err := fs.Stat(t.source, candidate.Path)
	if err != nil || notPillar.MatchString(candidate.Path) || info.Size() > maxFileBytes || !isSLS && info.Size() > maxOtherBytes {
		return false
	}
	data, err := fs.ReadFile(t.source, candidate.Path)
	if err != nil {
		return false
	}
	f, err := newFile(cmp.Or(candidate.Name, candidate.Path), roots.Place{Path: candidate.Path}, data)
	if err != nil {
		return isSLS && stateInText.Match(data)
	}
	if !mayDeclare.MatchString(f.text) {
		return false
	}
	if stateInText.MatchString(f.text) && !macroInText.MatchString(f.text) {
		return true
	}
	// It gets a tree of its own, because t keeps what it parses by name, and another file may have this name.
	return survey.Declares(newRendering(ctx, NewTree(t.source, t.options), survey.Cluster).read(f, slsName(f.name), nil).data, isSLS)
}

// slsName is the dotted name that a file has, or would have with the right extension.
func slsName(name string) string {
	folder, base := path.Split(name)
	stem, _, _ := strings.Cut(base, ".")
	return strings.ReplaceAll(strings.TrimSuffix(folder+stem, "/init"), "/", ".")
}

// namedByTemplate tells whether a template may ask for the file when it runs for another cluster.
func namedByTemplate(candidate roots.File, reached map[string]*file) bool {
	if path.Ext(candidate.Name) != ".sls" {
		return false
	}
	name := slsName(candidate.Name)
	word := regexp.MustCompile(`[\s'"\[,./]` + regexp.QuoteMeta(strings.ToValidUTF8(name[strings.LastIndex(name, ".")+1:], "")) + `(?:\.sls)?(?:[\s'"\],:]|$)`)
	for _, f := range reached {
		if f.tagged && asksForFiles.MatchString(f.text) && word.MatchString(f.text) {
			return true
		}
	}
	return false
}

// whyUnread gives the likely cause, and what to do.
func (t *Tree) whyUnread(f roots.File, targeted bool) string {
	name := slsName(f.Name)
	switch stem, isSLS := strings.CutSuffix(f.Name, ".sls"); {
	case targeted:
		return "the targets that lead to it in " + topName + " match no cluster; correct the target, or add the cluster to fleet.yaml"
	case f.Name == "":
		return "it is outside pillar_roots; move it into a root, or add its folder to them in fleet.yaml"
	case !isSLS:
		return fmt.Sprintf("its name does not end in .sls; rename it, and list %q in %s or an include", name, topName)
	case strings.Contains(stem, "."):
		return "a dot in an SLS name stands for a folder; rename the file or folder that has one"
	}
	stem := strings.ReplaceAll(name, ".", "/")
	for _, rival := range []string{stem + ".sls", stem + "/init.sls"} {
		if place, err := t.roots.Find(rival); err == nil {
			if place.Path != f.Path {
				return fmt.Sprintf("the name %q finds %s first; merge the two files, or rename one", name, place.Path)
			}
			break
		}
	}
	return fmt.Sprintf("neither %s nor an include leads to it; list %q in one of them, or delete the file", topName, name)
}
