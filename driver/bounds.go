package driver

import (
	"fmt"
	"text/tabwriter"

	"fatlink/driver/cli"
	"fatlink/hostlink/bounds"
	"fatlink/internal/elfobj"
	"fatlink/internal/span"
)

// boundsCmd is "fatlink bounds".
type boundsCmd struct {
	Format string `placeholder:"FORMAT" help:"morello, cheri128, cheri128r, cheri64 or cheri64r. The default is the one that the file was linked for, or else its machine's."`
	File   string `arg:"" predictor:"file" help:"A program or shared library."`
}

func (*boundsCmd) Help() string {
	return `Lists each section that a symbol such as __start_X spans, and the range of the program counter capability (PCC), with the padding and alignment that it lacks. Exits with 1 if any is imprecise. Linking with --capability-bounds=FORMAT makes them precise.

  fatlink bounds app
  fatlink bounds --format=cheri128 libtables.so`
}

func (c *boundsCmd) Run(env *cli.Env) error {
	if _, err := bounds.ParseFormat(c.Format); c.Format != "" && err != nil {
		return cli.Usagef("%v", err)
	}
	data, err := span.Open(c.File)
	if err != nil {
		return err
	}
	defer data.Close()
	file, err := elfobj.Parse(data)
	if err != nil {
		return err
	}
	report, err := bounds.Audit(file, c.Format)
	if err != nil {
		return err
	}

	imprecise := 0
	table := tabwriter.NewWriter(env.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RANGE\tSYMBOL\tBASE\tLENGTH\tALIGN\tSTATE")
	for _, r := range report.Ranges {
		state := env.Paint(env.Stdout, cli.Green, "precise")
		if !r.Precise() {
			state = env.Paint(env.Stdout, cli.Red, "lacks "+r.Lacks())
			imprecise++
		}
		fmt.Fprintf(table, "%s\t%s\t%#x\t%d\t%d\t%s\n", r.Name(), r.Symbol, r.Base, r.Length, r.Align, state)
	}
	fmt.Fprintf(table, "%s: %d of %d ranges imprecise for %s\n", c.File, imprecise, len(report.Ranges), report.Format)
	if err := table.Flush(); err != nil || imprecise == 0 {
		return err
	}
	return cli.Status(1)
}
