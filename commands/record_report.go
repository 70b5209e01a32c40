package commands

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/recorder"
	"github.com/gpu-toolbox/gpu/commands/internal/report"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// conclude delivers the report on a recording, and applies the gates.
func (o *recordOptions) conclude(result recorder.Result) error {
	var unread []string
	for _, err := range result.Loaded.Errors {
		unread = append(unread, "there is no report on "+err.Error())
	}
	o.warn(unread...)
	if len(result.Loaded.Cards) == 0 {
		return o.concludeEmpty(result)
	}

	r, remarks := o.report.build(result.Loaded.Results)
	r.Document = view.NewDocument(o.demo, slices.Concat(result.Warnings, unread, remarks))
	forPeople := !o.quiet && (o.format == formatTable || o.format == formatMarkdown)
	if o.logIsOptional && o.output == "" && len(r.Runs) == 1 {
		r.Runs[0].Files = []string{}
	}
	// In a sweep, a job that went well and gave nothing to judge by needs no more than a line.
	isBrief := forPeople && o.logIsOptional && o.format == formatTable && hasNoNews(r)
	if isBrief {
		o.remarkf("%v", r.Headline())
	} else if forPeople {
		fmt.Fprintln(o.stderr)
		if o.trial != "" {
			o.remarkf("report on %s", o.trial)
		}
		o.warn(remarks...)
	}
	err := o.report.deliver(r, o.quiet || isBrief)
	if forPeople && len(result.Files) > 0 {
		fmt.Fprintf(o.stderr, "\nLog: %s\n", words.Clean(strings.Join(result.Files, " ")))
	}
	return err
}

func hasNoNews(r view.Analysis) bool {
	hasTrouble := slices.ContainsFunc(r.Folded, func(f report.Folded) bool { return f.Severity != report.Note })
	return !hasTrouble && r.Comparison == nil && !r.Runs[0].AvgUtilization.Known
}

func (o *recordOptions) concludeEmpty(result recorder.Result) error {
	explained := result.Troubled || len(result.Loaded.Errors) > 0
	if !o.quiet && !explained {
		o.remarkf("the job ended before the first sample, so there is nothing to report")
	}
	if o.report.isGated() {
		return gateFailure([]string{"nothing was recorded, so there is nothing to judge"})
	}
	return nil
}

// jobStatus exits as the job did. Only a gate can make a failure of a job that succeeded.
func (o *recordOptions) jobStatus(status int, err error) error {
	_, gateFailed := errors.AsType[*failure](err)
	switch {
	case gateFailed && status == exitOK:
		return err
	case gateFailed:
		o.complain(err)
	case err != nil:
		o.warn(err.Error())
	}
	return &failure{status: status}
}
