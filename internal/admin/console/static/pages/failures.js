// @ts-check
// The page that groups failed and retrying events by cause.
import { actionButton } from "../actions.js";
import { getJSON } from "../api.js";
import { card, el, emptyState, heading, notice, pageLink, pageURL, table } from "../dom.js";
import { pluralize, timeElement } from "../format.js";
import { blockedKeysCard } from "./flow.js";

/** @import { Failures, Group, Outage } from "../api.js" */
/** @import { Page } from "../main.js" */

const ALL_FAILED = { filter: { state: "failed" } };

/** @returns {Page} */
export function failuresPage() {
  return {
    title: "Failures",
    header: [heading("Failures")],
    async load() {
      /** @type {Failures} */
      const { groups, others, set_aside: deadLettered, blocked_keys: blockedKeys, outages = [] } = await getJSON("failures");
      if (groups.length === 0 && deadLettered === 0 && outages.length === 0) {
        const advice = "Nothing is retrying either. An event appears here after its first failed attempt.";
        return [emptyState("Nothing has failed", advice)];
      }
      return [
        deadLetterNotice(deadLettered),
        ...outages.map(outageNotice),
        groupsCard(
          groups.filter((group) => group.state === "failed"),
          "Failed",
          "These events are waiting for you. Fix the cause, then retry them.",
          [actionButton("Retry", ALL_FAILED, "Retry all"), actionButton("Cancel", ALL_FAILED, "Cancel all")],
        ),
        blockedKeysCard(blockedKeys),
        groupsCard(
          groups.filter((group) => group.state === "retrying"),
          "Still retrying",
          "Perch keeps trying these events. The cause shown is from the first attempt.",
        ),
        others > 0 && el("p.muted", {}, `Not shown: ${pluralize(others, "event")} with other causes.`),
      ];
    },
  };
}

/** @param {Outage} outage */
function outageNotice({ destination, since, queued, last_error: lastError }) {
  return notice("bad",
    `${destination} is down, with ${pluralize(queued, "step")} queued for it. Its circuit breaker opened at `, timeElement(since), `: ${lastError}`,
  );
}

/**
 * Creates the warning about dead-lettered events, or returns undefined if there are none.
 * @param {number} count
 */
export function deadLetterNotice(count) {
  if (count === 0) return undefined;
  const link = pageLink("See which", "events", ALL_FAILED.filter);
  return notice("bad", `Temporal refused ${pluralize(count, "event")}. `, link);
}

/**
 * Creates a table of groups, or returns undefined if there are none.
 * @param {Group[]} groups
 * @param {string} title
 * @param {string} description
 * @param {HTMLElement[]} buttons
 */
function groupsCard(groups, title, description, buttons = []) {
  if (groups.length === 0) return undefined;
  const header = el("div.row.spread", {},
    el("div", {}, el("h2", {}, title), el("p.muted", {}, description)),
    el("div.row", {}, buttons),
  );
  return card("", header, table(["Step", "Cause", "Events", "Latest", ""], groups.map(groupRow)));
}

/** @param {Group} group */
function groupRow({ state, cause, count, latest }) {
  const [step, ...messageParts] = cause.split(": ");
  const filter = { state, cause };
  const latestLink = { href: pageURL("event", { id: latest.id }), title: "Open this event to see the whole error" };
  return [
    el("strong", {}, step),
    el("span.error", {}, messageParts.join(": ")),
    pageLink(pluralize(count, "event"), "events", filter),
    el("a", latestLink, timeElement(latest.received_at)),
    el("div.row", {},
      state === "failed" && actionButton("Retry", { filter }),
      state === "retrying" && actionButton("Retry", { filter, now: true }, "Retry now"),
      actionButton("Replay", { filter }),
      actionButton("Cancel", { filter }),
    ),
  ];
}
