package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/perch/perch"
	"github.com/perch/perch/config"
)

// printBanner says where everything is, and what to try next.
func (f *serveFlags) printBanner(p *perch.Perch) {
	cfg := p.Config()
	info := p.Info()
	sources := slices.Sorted(maps.Keys(cfg.Sources))
	receivesEvents := f.options.Role != "worker"

	fmt.Println("Perch is running.")
	t := newTable()
	if receivesEvents {
		for _, name := range sources {
			t.row("  Receiver", info.URL+cmp.Or(cfg.Sources[name].Path, "/webhooks/"+name))
		}
	}
	t.row("  Console", info.AdminURL)
	t.field("  Temporal UI", info.TemporalUI)
	t.field("  Temporal", info.TemporalAddress+", namespace "+info.Namespace)
	t.field("  Data", info.DataDir)
	if info.EncryptionKey != "" {
		t.row("  Encryption", "with the key "+info.EncryptionKey)
	}
	if info.DevelopmentSecretFile != "" && cfg.Sources[sources[0]].Endpoint.Name == "" {
		t.row("  Secret", "PERCH_SECRET is not set, so a development secret is in use: "+info.DevelopmentSecretFile)
	}
	if len(cfg.Handlers) == 0 {
		t.row("  Handlers", "none, so events are only kept; add --forward URL, or write a config with `perch init`")
	}
	t.print()
	if receivesEvents {
		f.printCommandsToTry(cfg, info, sources[0])
	}
}

// printCommandsToTry prints two commands, with the flags that they need to reach this Perch.
func (f *serveFlags) printCommandsToTry(cfg *config.Config, info perch.Info, source string) {
	send := "perch send " + cmp.Or(cfg.Sources[source].Kind.ExampleType, "event.json")
	if info.URL != defaultURL {
		send += " --url " + shellQuote(info.URL)
	}
	if info.DevelopmentSecretFile != "" && f.options.DataDir != defaultData {
		send += " --data " + shellQuote(f.options.DataDir)
	}
	if f.config.named != "" {
		send += " --config " + shellQuote(f.config.named)
	}
	if f.options.Scheme != "" {
		send += " --scheme " + shellQuote(f.options.Scheme)
	}
	if f.options.PublicURL != "" && f.options.ConfigFile == "" {
		send += " --public-url " + shellQuote(cfg.Sources[source].PublicURL())
	}
	if len(cfg.Sources) > 1 {
		send += " --source " + shellQuote(source)
	}
	list := "perch events list"
	if info.AdminURL != "http://"+defaultAdmin {
		list += " --admin " + shellQuote(info.AdminURL)
	}
	fmt.Printf("Try, in another terminal:\n  %s\n  %s\n", send, list)
}
