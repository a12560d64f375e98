// @ts-check
// The start page: current problems, the backlog, charts, destinations and sources.
import { getJSON, postJSON } from "../api.js";
import { barChart } from "../chart.js";
import { badge, card, el, heading, linkButton, notice, onSingleClick, pageLink, pageURL, requestRefresh, table } from "../dom.js";
import { formatDuration, formatNumber, pluralize, timeElement } from "../format.js";
import { deadLetterNotice } from "./failures.js";

/** @import { Backlog, Destination, Endpoint, Info, Overview, Query, Source } from "../api.js" */
/** @import { Child } from "../dom.js" */
/** @import { Page } from "../main.js" */

const SPANS = ["15m", "1h", "6h", "1d"];

/**
 * @param {Query} query
 * @returns {Page}
 */
export function overviewPage({ span = "1h" }) {
  const spanButtons = SPANS.map((choice) => linkButton(choice, pageURL("overview", { span: choice }), choice === span));
  return {
    title: "Overview",
    header: [heading("Overview", spanButtons)],
    async load() {
      /** @type {[Overview, Info]} */
      const [overview, info] = await Promise.all([getJSON("overview", { span }), getJSON("info")]);
      return [
        ...problemNotices(overview, info),
        currentCounts(overview),
        el("div.grid", {},
          barChart("Accepted", "good", overview.series, "accepted"),
          barChart("Duplicate", "info", overview.series, "duplicate"),
          barChart("Refused", "warn", overview.series, "refused"),
          barChart("Handlers failed", "bad", overview.series, "failed"),
        ),
        classesCard(overview.classes ?? []),
        destinationsCard(overview.destinations),
        sourcesCard(info.sources),
        el("p.muted", {},
          "Charts and attempts cover only this process, which started at ", timeElement(overview.counting_since), ".",
        ),
      ];
    },
  };
}

/**
 * @param {Overview} overview
 * @param {Info} info
 */
function problemNotices(overview, info) {
  const pausedSources = info.sources.filter((source) => source.endpoint?.status === "paused");
  return [
    info.not_ready && notice("bad", `Senders are getting 503: ${info.not_ready}`),
    overview.error && notice("bad", `Temporal is unavailable, so the figures below are incomplete: ${overview.error}`),
    info.store?.error && notice("bad", `The store is unavailable, and events are waiting for it: ${info.store.error}`),
    info.config_error &&
      notice("warn", `The edited config could not be loaded, so the previous one is still in use: ${info.config_error}`),
    ...(info.problems ?? []).map((problem) => notice("bad", `${problem.message}. ${problem.fix ?? ""}`)),
    ...overview.destinations.filter((destination) => destination.health === "paused").map(({ name, queue }) =>
      notice("warn", `${name} is paused, with ${pluralize(queue.depth, "step")} waiting for it. The backlog below leaves them out.`),
    ),
    deadLetterNotice(info.spool?.set_aside ?? 0),
    ...pausedSources.map((source) =>
      notice("bad",
        `Bird has paused the endpoint of ${source.name}, and new events are being lost. Resume it with `,
        el("code", {}, "perch bird connect"), ".",
      ),
    ),
  ];
}

/** @param {Overview} overview */
function currentCounts({ backlog, retrying, failed }) {
  const oldest = `The oldest has waited ${formatDuration(backlog.oldest_age_seconds)}`;
  return el("div.grid", {},
    countCard("Backlog", backlog.depth, "warn", backlog.depth ? oldest : "Nothing is waiting"),
    countCard("Retrying now", retrying, "warn", retrying ? pageLink("See why", "failures") : "No step is retrying"),
    countCard("Failed now", failed, "bad", failed ? pageLink("See why, and retry", "failures") : "No event has failed"),
  );
}

/**
 * @param {string} title
 * @param {number} count
 * @param {string} color The colour of a count that is not zero.
 * @param {Child} caption
 */
function countCard(title, count, color, caption) {
  const figure = el(count ? `p.figure.${color}` : "p.figure", {}, formatNumber(count));
  return card(title, figure, el("p.muted", {}, caption));
}

/**
 * Creates the table of the backlogs in the spool, or returns undefined if there are none.
 * @param {Backlog[]} classes
 */
function classesCard(classes) {
  if (classes.length === 0) return undefined;
  const rows = classes.map((backlog) => [
    backlog.source,
    el("strong", {}, backlog.broadcast ? `${backlog.type} (broadcast)` : backlog.type),
    backlog.tenant ?? "",
    formatNumber(backlog.depth),
    formatNumber(Math.round(backlog.rate_per_second)),
    backlog.seconds_left ? formatDuration(backlog.seconds_left) : "not draining",
  ]);
  return card("Waiting in the spool", table(["Source", "Type", "Tenant", "Events", "Per second", "Time left"], rows));
}

/** @param {Destination[]} destinations */
function destinationsCard(destinations) {
  if (destinations.length === 0) {
    return card("Destinations", el("p.muted", {},
      "There are none, so events are only stored. ", el("code", {}, "perch init"), " writes a starter config.",
    ));
  }
  const columns = ["Name", "Health", "Queued", "Attempts", "Last error", ""];
  return card("Destinations", table(columns, destinations.map(destinationRow)));
}

/** @param {Destination} destination */
function destinationRow(destination) {
  const { name, kind, health, queue, last_error: lastError } = destination;
  return [
    el("span", {}, el("strong", {}, name), el("span.muted", {}, ` ${kind}`)),
    badge(health),
    queue.depth ? `${formatNumber(queue.depth)}, for ${formatDuration(queue.oldest_age_seconds)}` : "0",
    `${formatNumber(destination.succeeded)} succeeded, ${formatNumber(destination.failed)} failed`,
    lastError && el(health === "failing" ? "span.error" : "span.muted", {}, lastError),
    el("div.row", {}, destination.paused_since ? pauseButton(name, "Resume") : health !== "removed" && pauseButton(name, "Pause")),
  ];
}

/**
 * @param {string} name The destination's name.
 * @param {"Pause" | "Resume"} label
 */
function pauseButton(name, label) {
  const action = label.toLowerCase();
  async function click() {
    try {
      await postJSON(`destinations/${encodeURIComponent(name)}/${action}`);
      requestRefresh();
    } catch (error) {
      alert(`Could not ${action} ${name}: ${/** @type {Error} */ (error).message}`);
    }
  }
  return el("button", { click: onSingleClick(click), "aria-label": `${label} ${name}` }, label);
}

/** @param {Source[]} sources */
function sourcesCard(sources) {
  return card("Sources", table(["Name", "Last event", "Secrets", "Endpoint"], sources.map(sourceRow)));
}

/** @param {Source} source */
function sourceRow({ name, secrets, endpoint }) {
  const lastMatched = secrets.map((secret) => secret.last_matched ?? "").sort().at(-1);
  return [
    el("strong", {}, name),
    timeElement(lastMatched) ?? el("span.muted", {}, "none yet"),
    el("span.id", {}, secrets.map((secret) => secret.fingerprint).join(", ")),
    endpointStatus(endpoint),
  ];
}

/** @param {Endpoint | undefined} endpoint */
function endpointStatus(endpoint) {
  if (!endpoint) return el("span.muted", {}, "not monitored: the source has no api_key");
  const detail = endpoint.error
    ? el("span.error", {}, endpoint.error)
    : el("span.muted", {}, "checked ", timeElement(endpoint.checked_at));
  return el("span", {}, badge(endpoint.status ?? "unknown"), " ", detail);
}
