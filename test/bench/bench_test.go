package bench

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/test/internal/cli"
)

// TestMain builds the binaries only where a benchmark will run them.
func TestMain(m *testing.M) {
	if flag.Parse(); flag.Lookup("test.bench").Value.String() == "" {
		m.Run()
		return
	}
	cli.Main(m)
}

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

// interleave gives each side's median. Sides take turns, so that a change in the machine's load meets them all.
func interleave(rounds int, sides ...func() time.Duration) []time.Duration {
	samples := make([][]time.Duration, len(sides))
	for range rounds {
		for i, side := range sides {
			samples[i] = append(samples[i], side())
		}
	}
	medians := make([]time.Duration, len(sides))
	for i := range sides {
		medians[i] = median(samples[i])
	}
	return medians
}

func median(samples []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

// printTable prints Markdown, for docs/performance.md. The first row is the heading.
func printTable(rows ...[]string) {
	fmt.Println()
	for i, row := range rows {
		fmt.Println("| " + strings.Join(row, " | ") + " |")
		if i == 0 {
			fmt.Println(strings.Repeat("|---", len(row)) + "|")
		}
	}
	fmt.Println()
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.3g s", d.Seconds()) }

func ratio[T ~int | ~int64](a, b T) string { return fmt.Sprintf("%.3g", float64(a)/float64(b)) }

// mustRun drops the standard output, so that reading it is no part of the time.
func mustRun(b *testing.B, cmd *exec.Cmd) {
	b.Helper()
	mustStart(b, cmd)()
}

func mustStart(b *testing.B, cmd *exec.Cmd) (wait func()) {
	b.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	return func() {
		if err := cmd.Wait(); err != nil {
			b.Fatalf("%s: %v\n%s", cmd, err, &stderr)
		}
	}
}

// peakMemory is the most bytes that a running process has had resident, or 0. It needs Linux.
// The figure that wait gives would count the memory of the process that forked it.
func peakMemory(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	kilobytes, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	n, _ := strconv.Atoi(kilobytes)
	return n << 10
}

func megabytes(bytes int) string { return fmt.Sprintf("%d MB", bytes/1e6) }

func must[T any](value T, err error) func(*testing.B) T {
	return func(b *testing.B) T {
		b.Helper()
		if err != nil {
			b.Fatal(err)
		}
		return value
	}
}

func replaceIn(b *testing.B, file, pattern, replacement string) {
	b.Helper()
	old, text := regexp.MustCompile(pattern), must(os.ReadFile(file))(b)
	if !old.Match(text) {
		b.Fatalf("nothing in %s matches %s", file, pattern)
	}
	if err := os.WriteFile(file, old.ReplaceAllLiteral(text, []byte(replacement)), 0o600); err != nil {
		b.Fatal(err)
	}
}
