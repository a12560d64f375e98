package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/perch/perch/birdevent"
	"github.com/perch/perch/config"
	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/bird"
	"github.com/perch/perch/internal/eventfile"
	"github.com/perch/perch/internal/text"
	"github.com/perch/perch/scheme"
)

type sendFlags struct {
	localFlags
	url, id              string
	repeat, concurrency  int
	shuffle, forge, json bool
}

func sendCommand() *cobra.Command {
	var f sendFlags
	cmd := &cobra.Command{
		Use:   "send TYPE... | FILE...",
		Short: "Sign and post events, as a sender would",
		Long: `Send posts a built-in sample of each Bird event type, or each event in a file of
JSON or JSON Lines ("-" is standard input). The samples of one command are about
the same message, and happened in the order given.

It signs with PERCH_SECRET, or else the config's secret, or else the development
secret in the data folder. It fails if any request is refused.`,
		Example: `  perch send email.bounced
  perch send sms.accepted sms.sent sms.delivered --shuffle --repeat 2
  perch send events.jsonl --url https://hooks.example.com`,
		Args: cobra.MinimumNArgs(1),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return birdevent.Types(), cobra.ShellCompDirectiveDefault
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := f.sender()
			if err != nil {
				return usage(err)
			}
			deliveries, err := f.deliveries(args)
			if err != nil {
				return usage(err)
			}
			return f.post(cmd.Context(), s, deliveries)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.url, "url", defaultURL, "the receiver's `URL`; one with no path gets /webhooks/<source>")
	fromEnvironment(cmd)
	f.addTo(cmd)
	flags.StringVar(&f.id, "id", "", "the webhook-id; several events get `ID`-1, ID-2 and so on (default: random)")
	flags.IntVar(&f.repeat, "repeat", 1, "send each event this many times, under one id")
	flags.BoolVar(&f.shuffle, "shuffle", false, "send in random order")
	flags.BoolVar(&f.forge, "bad-signature", false, "sign with a wrong secret")
	flags.IntVar(&f.concurrency, "concurrency", 1, "how many requests to have in flight")
	flags.BoolVar(&f.json, "json", false, "print JSON")
	return cmd
}

func (f *sendFlags) sender() (*sender, error) {
	u, err := url.Parse(f.url)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("--url must be a URL such as http://localhost:8080")
	}
	if name, named := strings.CutPrefix(strings.TrimSuffix(u.Path, "/"), "/webhooks/"); named {
		f.source = cmp.Or(f.source, name)
	}
	secret, err := f.findSecret()
	if err != nil {
		return nil, err
	}
	if strings.Trim(u.Path, "/") == "" {
		u = u.JoinPath("webhooks", cmp.Or(f.source, "bird"))
	}
	return newSender(u.String(), secret)
}

// findSecret looks where serve would have, and settles the source on the way.
func (f *sendFlags) findSecret() (string, error) {
	switch given := strings.Fields(f.secret); {
	case f.forge:
		return scheme.NewSecret(), nil
	case len(given) > 0:
		return given[0], nil
	}
	source, err := f.loadSource(config.Options{})
	if err != nil {
		return "", err
	}
	f.source = source.Name
	return source.Secrets[0].Reveal(), nil
}

func (f *sendFlags) deliveries(args []string) (all []delivery, err error) {
	if f.repeat < 1 || f.repeat > 10_000 || f.concurrency < 1 || f.concurrency > 1000 {
		return nil, errors.New("--repeat must be from 1 to 10000, and --concurrency from 1 to 1000")
	}
	events, err := readEvents(args)
	for i, ev := range events {
		id := cmp.Or(f.id, ev.ID, "msg_"+rand.Text())
		if f.id != "" && len(events) > 1 {
			id = fmt.Sprintf("%s-%d", id, i+1)
		}
		all = append(all, slices.Repeat([]delivery{{id, ev.Body}}, f.repeat)...)
	}
	if f.shuffle {
		mathrand.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	}
	return all, err
}

// readEvents takes each argument for a file if there is one or it looks like
// one, and otherwise for an event type or a pattern of them.
func readEvents(args []string) (events []event.Event, err error) {
	serial, began := time.Now().UnixMicro(), time.Now()
	for _, arg := range args {
		if _, err := os.Stat(arg); err == nil || arg == "-" || filepath.Base(arg) != arg || strings.Contains(filepath.Ext(arg), "json") {
			read, err := eventfile.Read(arg)
			if err != nil {
				return nil, err
			}
			events = append(events, read...)
			continue
		}
		types := birdevent.Matching(arg)
		if len(types) == 0 {
			return nil, fmt.Errorf("%q is neither a file nor one of Bird's event types%s", arg, text.Hint(arg, birdevent.Types()))
		}
		for _, eventType := range types {
			body, err := bird.Sample(eventType, serial, began.Add(time.Duration(len(events))*time.Millisecond))
			if err != nil {
				return nil, err
			}
			events = append(events, event.Event{Body: body})
		}
	}
	return events, nil
}

func (f *sendFlags) post(ctx context.Context, s *sender, deliveries []delivery) error {
	var printing sync.Mutex
	refused := 0
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(f.concurrency)
	for _, d := range deliveries {
		requests.Go(func() error {
			answer, err := s.post(ctx, d)
			if err != nil {
				return err
			}
			printing.Lock()
			defer printing.Unlock()
			if answer.Status/100 != 2 {
				refused++
			}
			if f.json {
				return printJSON(answer)
			}
			_, err = fmt.Println(text.Clean(strings.TrimSpace(fmt.Sprintf("%d  %s  %s  %s", answer.Status, answer.ID, answer.Type, answer.Reason)), 1000))
			return err
		})
	}
	if err := requests.Wait(); err != nil || refused == 0 {
		return err
	}
	return fmt.Errorf("refused: %d of %s", refused, count(len(deliveries), "request"))
}
