package commands

import (
	"context"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/hosts"
	"github.com/gpu-toolbox/gpu/commands/internal/occupancy"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
)

func demoDocument(t *testing.T, args ...string) string {
	t.Helper()
	var out strings.Builder
	if code := (&App{stdout: &out, stderr: io.Discard}).Run(append(args, "--demo", "--json")); code != 0 {
		t.Fatalf("exit status %d", code)
	}
	return out.String()
}

func answersTo[Report any](t *testing.T, document string) []hosts.Answer[Report] {
	lab := hosts.Lab[Report]{Names: []string{"box"}, Work: time.Minute}
	lab.Run = func(_ context.Context, _ string, output io.Writer, _ func()) error {
		_, err := io.WriteString(output, document)
		return err
	}
	return lab.Ask(t.Context(), func([]string) {})
}

// Each key of a real report in turn gets a value that no gpu would send.
func TestWhatAHostSendsStaysText(t *testing.T) {
	status := strings.Replace(demoDocument(t, "status"), `"state": "free",`, `"state": "free",`+"\n"+`"caveat": "is odd",`, 1)
	for document, join := range map[string]func(string) labReport{
		status: func(text string) labReport { return view.NewLabStatus(false, answersTo[view.Status](t, text), true) },
		demoDocument(t, "users"): func(text string) labReport {
			return view.NewLabUsers(false, answersTo[view.Users](t, text), occupancy.Query{}, true)
		},
		demoDocument(t, "users", "--idle", "--duration=1s"): func(text string) labReport {
			return view.NewLabUsers(false, answersTo[view.Users](t, text), occupancy.Query{}, true)
		},
	} {
		if join(document).Failed() > 0 {
			t.Fatal("the report is refused as it is")
		}
		keys := map[string]bool{"": true} // for the items of lists
		for _, key := range regexp.MustCompile(`"\w+": `).FindAllString(document, -1) {
			keys[key] = true
		}
		for key := range keys {
			field := regexp.MustCompile(`(?m)^( *` + key + `)("[^"]*"|[-\d.]+|\[\])(,?)$`)
			for _, value := range []string{"\"\\u001b[2J\u009b\x9b\"", `["\u001b[2J"]`, "-9000000000000000000", "9000000000000000000", "null"} {
				report := join(field.ReplaceAllString(document, "${1}"+value+"${3}"))
				style := view.Style{Width: 120}
				json, err := view.JSON(report, true)
				shown := json + report.Table(style) + strings.Join(report.Frame(style, 50, view.Watching{Scroll: new(int)}), "")
				if err != nil || strings.ContainsAny(shown, "\x1b\u009b") || strings.ToValidUTF8(shown, "") != shown {
					t.Errorf("%s%q gives %v and %q", key, value, err, shown)
				}
			}
		}
	}
}

func TestAHostFromBeforeClaimsIsNamed(t *testing.T) {
	current := demoDocument(t, "status")
	for document, want := range map[string]int{current: 0, strings.Replace(current, `"waiting"`, `"other"`, 1): 1} {
		if report := view.NewLabStatus(false, answersTo[view.Status](t, document), false); len(report.Warnings) != want || report.Failed() > 0 {
			t.Errorf("warnings %q and %d failures, want %d warnings", report.Warnings, report.Failed(), want)
		}
	}
}

func TestASlowHostIsNamedWhileItIsAwaited(t *testing.T) {
	t.Parallel()
	ctx, giveUp := context.WithCancel(t.Context())
	lab := hosts.Lab[view.Status]{Names: []string{"hung"}, Work: time.Minute}
	lab.Run = func(ctx context.Context, _ string, _ io.Writer, _ func()) error {
		<-ctx.Done()
		return nil
	}
	var named []string
	answers := lab.Ask(ctx, func(late []string) {
		named = late
		giveUp()
	})
	answers[0].Error.Value = strings.Repeat("a long reason ", 10)
	table := view.NewLabStatus(false, answers, false).Table(view.Style{Width: 80})
	if !slices.Equal(named, lab.Names) || strings.Count(table, "hung") != 1 {
		t.Errorf("named %q, and drew:\n%s", named, table)
	}
}
