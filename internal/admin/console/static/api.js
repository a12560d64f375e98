// @ts-check
// The client of the operator API. The types below are the parts of openapi.json that the pages use.

/** @typedef {Record<string, string>} Query The parameters of a URL. */

/**
 * @typedef {object} PerchEvent
 * @property {string} id
 * @property {string} source
 * @property {string} type
 * @property {string} state
 * @property {string} received_at
 * @property {string} [resource]
 * @property {string} [cause]
 * @property {string} [replay_of]
 * @property {string} [replayed_at]
 * @property {boolean} [spooled]
 * @property {boolean} [is_group]
 */

/** @typedef {{scanned: number, total: number, errors?: number, first_error?: string, note?: string}} Scan */
/** @typedef {{events: PerchEvent[], next?: string, scan?: Scan}} EventPage */

/**
 * @typedef {object} Step
 * @property {string} id
 * @property {string} kind
 * @property {string} state
 * @property {number} attempts
 * @property {string} [last_error]
 * @property {string} [began]
 * @property {string} [ended]
 * @property {string} [until]
 * @property {string} [force_after]
 * @property {number} [pages]
 * @property {Loop} [loop]
 */

/** @typedef {{total: number, done: number, failed: number, items?: {index: number, step: Step}[]}} Loop */

/**
 * @typedef {object} Handler
 * @property {string} name
 * @property {string} state
 * @property {string} [error]
 * @property {Step[]} steps
 * @property {Step[]} [on_failure]
 * @property {{id: string, type: string}} [stopped_by]
 * @property {boolean} [can_retry_now]
 */
/** @typedef {{handler: string, reason: string}} Skip */
/** @typedef {{handler: string, state: string, behind?: string, summary: string}} Turn */
/** @typedef {{handler: string, state: string, group?: string, summary: string}} Membership */
/** @typedef {{turns?: Turn[], groups?: Membership[], key?: string, members?: PerchEvent[]}} FlowDetail */
/** @typedef {PerchEvent & FlowDetail & {handlers: Handler[], skipped?: Skip[], note?: string, url?: string}} Detail */
/** @typedef {{handler: string, queued: number, blocked_keys: number, open_groups: number, oldest_queued_age_seconds: number}} HandlerFlow */
/** @typedef {{handler: string, key: string, first: string, state: string, since: string, queued: number, oldest_at?: string}} KeyQueue */
/** @typedef {{handler: string, key?: string, event: string, size: number, rule: string, closes_at?: string}} OpenGroup */
/** @typedef {{handlers: HandlerFlow[], blocked: KeyQueue[], queues: KeyQueue[], open_groups: OpenGroup[], note?: string}} Flow */
/** @typedef {{method: string, content_type?: string, query?: string, headers?: Record<string, string>}} KeptRequest */
/** @typedef {{depth: number, oldest_age_seconds: number}} Queue */
/** @typedef {{at: string, accepted: number, duplicate: number, refused: number, failed: number}} Point */

/**
 * @typedef {object} Destination
 * @property {string} name
 * @property {string} kind
 * @property {string} health
 * @property {Queue} queue
 * @property {number} succeeded
 * @property {number} failed
 * @property {string} [last_error]
 * @property {string} [paused_since]
 */

/** @typedef {{source: string, type: string, broadcast?: boolean, tenant?: string, depth: number, rate_per_second: number, seconds_left?: number}} Backlog */

/**
 * @typedef {object} Overview
 * @property {Point[]} series
 * @property {string} counting_since
 * @property {number} failed
 * @property {number} retrying
 * @property {Queue} backlog
 * @property {Backlog[]} [classes]
 * @property {Destination[]} destinations
 * @property {string} [error]
 */

/** @typedef {{fingerprint: string, last_matched?: string}} Secret */
/** @typedef {{status?: string, checked_at?: string, error?: string}} Endpoint */
/** @typedef {{name: string, secrets: Secret[], endpoint?: Endpoint}} Source */

/**
 * @typedef {object} Info
 * @property {string} [not_ready]
 * @property {string} [config_error]
 * @property {{message: string, fix?: string}[]} [problems]
 * @property {Source[]} sources
 * @property {string[]} handlers
 * @property {{error?: string}} [store]
 * @property {{set_aside: number}} [spool] set_aside counts the dead-lettered events.
 */

/** @typedef {{state: string, cause: string, count: number, latest: PerchEvent}} Group */
/** @typedef {{destination: string, since: string, last_error: string, queued: number}} Outage */
/** @typedef {{groups: Group[], others: number, set_aside: number, outages?: Outage[], blocked_keys?: KeyQueue[]}} Failures */
/** @typedef {{at: string, source: string, status: number, reason: string, cause: string, remote: string, path: string}} Refusal */
/** @typedef {{count: number, since: string, latest: Refusal}} RefusalGroup */
/** @typedef {{resource: string, source: string, status: string, updated_at: string, recipient?: string, reason?: string, metadata?: string}} Match */
/** @typedef {{matches: Match[], events: PerchEvent[], next?: string, note?: string}} Matches */
/** @typedef {{message: string, resource: string, source: string, address: string, status: string, reason?: string, sent_at?: string}} Recipient */
/** @typedef {{id: string, resource: string, type: string, status?: string, time?: string, received_at: string}} Entry */
/** @typedef {{resource: string, status: string}} Part */

/**
 * @typedef {object} Status
 * @property {string} source
 * @property {string} status
 * @property {string} [parent]
 * @property {Recipient[]} [recipients]
 * @property {Part[]} [parts]
 * @property {Entry[]} events
 * @property {string} [warning]
 * @property {boolean} [truncated]
 */

/** @typedef {{body: string, body_base64?: string, truncated?: boolean}} Content */

/**
 * @typedef {object} Attempt
 * @property {string} handler
 * @property {string} step
 * @property {number} number
 * @property {number} [page]
 * @property {string} at
 * @property {number} took_ms
 * @property {boolean} [unfinished]
 * @property {Content & {method: string, url: string, headers: Record<string, string>}} [request]
 * @property {Content & {status: number, headers: Record<string, string>}} [response]
 * @property {{query: string, args: string[], rows_affected?: number, rows?: Content}} [sql] Each argument is JSON text.
 * @property {{name: string, input: Content, output?: Content}} [func]
 * @property {string} [error]
 * @property {string} [next_at]
 * @property {string} [curl]
 */

/** @typedef {"delivered" | "bounced" | "complained" | "failed" | "open"} Outcome */
/** @typedef {Record<Outcome | "sent", number> & {time_to_delivery?: {measured: number, median_ms: number, p95_ms: number}}} Figures */
/** @typedef {Figures & {period?: string, since?: string, until?: string, source?: string, domain?: string}} ReportGroup */

/**
 * @typedef {object} ChannelParts
 * @property {string} channel
 * @property {{reason: string, count: number}[]} reasons
 * @property {ReportGroup[]} periods
 * @property {ReportGroup[]} sources
 * @property {ReportGroup[]} domains
 */
/** @typedef {Figures & ChannelParts} Channel */
/** @typedef {{channels: Channel[], note?: string}} Report */

/** @typedef {PerchEvent & {holds_copy?: boolean}} ErasedEvent */
/** @typedef {{erased: ErasedEvent[], left: ErasedEvent[], interrupted?: PerchEvent[], copies: number, unreached?: string[], note?: string}} Erasure */

/** The largest page size that the API allows. */
const MAX_PAGE_SIZE = "1000";

/** How long a page waits for its data. That is longer than Perch itself waits for a worker. */
const READ_TIMEOUT_MS = 15_000;

/** A request to the API failed. The message is meant for the operator. */
export class ApiError extends Error {
  /**
   * @param {number} status The HTTP status code, or 0 if there was no response.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * Sends a request, and throws an ApiError unless it succeeds.
 * @param {string} path The part of the URL after api/v1/.
 * @param {RequestInit} options
 * @returns {Promise<Response>}
 */
async function request(path, options = {}) {
  // The URL is relative to the page, so that the console works under any path. It leaves
  // out any credentials in the page's address, because fetch rejects a URL that has them.
  const url = new URL("api/v1/" + path, location.origin + location.pathname);
  let response;
  try {
    response = await fetch(url, options);
  } catch {
    throw new ApiError(0, "Perch does not answer. Is it running?");
  }
  if (!response.ok) throw new ApiError(response.status, await errorMessage(response));
  return response;
}

/**
 * Returns the message of an error response. A proxy's error page may not be JSON.
 * @param {Response} response
 * @returns {Promise<string>}
 */
async function errorMessage(response) {
  try {
    const body = await response.json();
    return body.error;
  } catch {
    return `Perch responded with status ${response.status}.`;
  }
}

/**
 * @template T
 * @param {string} path
 * @param {Query} query
 * @returns {Promise<T>}
 */
export async function getJSON(path, query = {}) {
  const response = await request(withQuery(path, query), { signal: AbortSignal.timeout(READ_TIMEOUT_MS) });
  return response.json();
}

/**
 * @param {string} path
 * @param {Query} query
 */
export function withQuery(path, query) {
  const params = new URLSearchParams(query);
  // The pages show times in the browser's zone, so a filter's dates are in that zone too.
  if (query.since || query.until || query.by) params.set("zone", Intl.DateTimeFormat().resolvedOptions().timeZone);
  return `${path}?${params}`;
}

/** @param {string} path */
export async function getText(path) {
  const response = await request(path);
  return response.text();
}

/**
 * @template T
 * @param {string} path
 * @param {object} body
 * @returns {Promise<T>}
 */
export async function postJSON(path, body = {}) {
  const response = await request(path, { method: "POST", body: JSON.stringify(body) });
  return response.json();
}

/** @param {string} id */
export const eventPath = (id) => "events/" + encodeURIComponent(id);

/**
 * Returns the event that has one of these values as its id, with or without its source's prefix.
 * @param {(string | undefined)[]} values What a person has typed into the fields of a form.
 * @returns {Promise<PerchEvent | undefined>}
 */
export async function findEventByID(values) {
  for (const value of values) {
    try {
      if (value) return await getJSON(eventPath(value));
    } catch (error) {
      if (!(error instanceof ApiError && [400, 404].includes(error.status))) throw error;
    }
  }
  return undefined;
}

/**
 * Returns the time under which an event is listed. A replay has its own.
 * @param {PerchEvent} event
 */
export const listedAt = (event) => event.replayed_at ?? event.received_at;

/**
 * Lists every event that matches the filter, once each and oldest first. Call it before
 * acting on any of them, because an action changes the listing and would disturb the paging.
 * @param {Query} filter
 * @param {(page: EventPage) => boolean} onPage Returns false to stop the listing.
 * @returns {Promise<PerchEvent[]>}
 */
export async function listAllEvents(filter, onPage) {
  /** @type {Map<string, PerchEvent>} */
  const events = new Map();
  let cursor = "";
  do {
    /** @type {EventPage} */
    const page = await getJSON("events", { ...filter, limit: MAX_PAGE_SIZE, cursor });
    for (const event of page.events) events.set(event.id, event);
    cursor = (onPage(page) && page.next) || "";
  } while (cursor);
  return [...events.values()].sort((a, b) => Date.parse(a.received_at) - Date.parse(b.received_at));
}
