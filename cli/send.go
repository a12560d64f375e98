package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/perch/perch/birdevent"
	"github.com/perch/perch/config"
	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/text"
)

// maxSendRepeat is the largest value of `perch send --repeat`.
const maxSendRepeat = 10_000

// sendRun holds the flags and the state of one `perch send` command.
type sendRun struct {
	sourceFlags
	url          string
	id           string
	request      requestFlags
	repeat       int
	concurrency  int
	shuffle      bool
	badSignature bool
	json         bool

	// senders is keyed by the events' Source field, which is empty except for
	// exported events. It is complete before the first request is sent.
	senders map[string]*sender
}

func sendCommand() *cobra.Command {
	var r sendRun
	cmd := &cobra.Command{
		Use:   "send TYPE... | FILE...",
		Short: "Sign events and post them to Perch, as a real sender would",
		Long: `Send signs events in the same way as the source's real sender, and posts them.

For each TYPE it sends a built-in sample. All the samples of one command are about
the same message, and their times follow the order of the arguments. For each FILE
of JSON or JSON Lines ("-" is standard input) it sends every event in the file.
Events from "perch events export" keep their ids, sources, headers and queries.

It signs with the first of these that is set: --secret, the source's secret in the
config, or the development secret in the data folder. For a Bird source, or where
there is no config, you can set PERCH_SECRET instead of --secret.

If any event cannot be signed, nothing is sent. If any request is refused, the
command exits with status 1.`,
		Example: `  perch send email.bounced
  perch send sms.accepted sms.sent sms.delivered --shuffle --repeat 2
  perch send invoice.paid --source stripe
  perch send invoice.paid --scheme stripe
  perch send events.jsonl --url https://hooks.example.com`,
		Args: cobra.MinimumNArgs(1),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return birdevent.Types(), cobra.ShellCompDirectiveDefault
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			deliveries, err := r.prepareDeliveries(args)
			if err != nil {
				return asUsageError(err)
			}
			return r.postAll(cmd.Context(), deliveries)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&r.url, "url", defaultURL, "the receiver's `URL`; if it has no path, /webhooks/<source> is added")
	bindEnvironment(cmd, "url")
	r.addTo(cmd)
	r.addSchemeFlags(cmd)
	flags.StringVar(&r.id, "id", "", "the delivery `ID`, unless the body in a file contains one; several events get ID-1, ID-2 and so on (default: random)")
	r.request.addTo(cmd)
	flags.IntVar(&r.repeat, "repeat", 1, "send each event this many times, with the same id")
	flags.BoolVar(&r.shuffle, "shuffle", false, "send the events in random order")
	flags.BoolVar(&r.badSignature, "bad-signature", false, "sign with a wrong secret")
	flags.IntVar(&r.concurrency, "concurrency", 1, "the number of requests to send at the same time")
	flags.BoolVar(&r.json, "json", false, "print JSON")
	return cmd
}

// prepareDeliveries returns one event for each request to send, in sending order.
// It validates every event, so that a bad one is found before anything is sent.
func (r *sendRun) prepareDeliveries(args []string) ([]event.Event, error) {
	if r.repeat < 1 || r.repeat > maxSendRepeat {
		return nil, fmt.Errorf("--repeat must be from 1 to %d", maxSendRepeat)
	}
	if r.concurrency < 1 || r.concurrency > maxSendConcurrency {
		return nil, fmt.Errorf("--concurrency must be from 1 to %d", maxSendConcurrency)
	}
	r.senders = map[string]*sender{}
	loader := eventLoader{findSource: r.prepareSender, id: r.id, request: r.request}
	events, err := loader.load(args)
	if err != nil {
		return nil, err
	}

	var deliveries []event.Event
	var problems []error
	for _, ev := range events {
		isExported := ev.Source != ""
		mustKeepID := isExported && r.id == ""
		if err := r.senders[ev.Source].validate(ev, mustKeepID); err != nil {
			problems = append(problems, err)
		}
		for range r.repeat {
			deliveries = append(deliveries, ev)
		}
	}
	if problems != nil {
		return nil, errors.Join(problems...)
	}
	if r.shuffle {
		rand.Shuffle(len(deliveries), func(i, j int) { deliveries[i], deliveries[j] = deliveries[j], deliveries[i] })
	}
	return deliveries, nil
}

// prepareSender creates the sender for events whose Source field is name, unless
// it exists already, and returns the source that they are sent to. That is the
// source named by --source, or else by the path of --url, or else by name.
func (r *sendRun) prepareSender(name string) (*config.Source, error) {
	if s := r.senders[name]; s != nil {
		return s.source, nil
	}
	target, err := parseReceiverURL(r.url)
	if err != nil {
		return nil, err
	}
	lookup := r.sourceFlags
	lookup.source = cmp.Or(r.source, sourceInPath(target.Path), name)
	source, secret, err := r.findSourceAndSecret(lookup)
	if err != nil {
		return nil, err
	}
	if strings.Trim(target.Path, "/") == "" {
		target = target.JoinPath("webhooks", cmp.Or(lookup.source, source.Name))
	}
	if source.Scheme == nil {
		// The source's own secrets are not set, but generating a sample needs a
		// scheme. If the secret is malformed, newSender reports that below.
		source.Scheme, _ = source.SchemeWith(secret)
	}
	s, err := newSender(target.String(), source, secret)
	if err != nil {
		return nil, err
	}
	r.senders[name] = s
	return source, nil
}

func parseReceiverURL(raw string) (*url.URL, error) {
	u, err := url.Parse(raw)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, errors.New("--url must be a URL such as http://localhost:8080")
	}
	return u, nil
}

// sourceInPath returns NAME for the path /webhooks/NAME, and "" for any other path.
func sourceInPath(path string) string {
	name, ok := strings.CutPrefix(strings.TrimSuffix(path, "/"), "/webhooks/")
	if !ok {
		return ""
	}
	return name
}

// postAll sends the deliveries and prints each result. It stops if a request gets
// no response. It continues after a refused request, and returns an error at the end.
func (r *sendRun) postAll(ctx context.Context, deliveries []event.Event) error {
	var (
		mu      sync.Mutex // guards refused and standard output
		refused int
	)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(r.concurrency)
	for _, ev := range deliveries {
		group.Go(func() error {
			result, err := r.senders[ev.Source].post(ctx, ev)
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			if !result.accepted() {
				refused++
			}
			return r.printResult(result)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if refused > 0 {
		return fmt.Errorf("the receiver refused %d of %s", refused, pluralize(len(deliveries), "request"))
	}
	return nil
}

func (r *sendRun) printResult(result sendResult) error {
	if r.json {
		return printJSON(result)
	}
	line := fmt.Sprintf("%d  %s  %s  %s", result.Status, result.ID, result.Type, result.Reason)
	_, err := fmt.Println(text.Clean(strings.TrimSpace(line), maxLineLength))
	return err
}
