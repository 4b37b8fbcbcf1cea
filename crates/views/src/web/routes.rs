//! The web view's routes: for each URL, what is read and how it is rendered.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use serde::Serialize;
use serde_json::{Value, json};
use status::history::StepDetails;
use steering::view_action::ViewAction;
use sys::{Error, ErrorCode, Result};
use view_models::{HubStats, ProgressReport, RecordView};

use super::diff::{self, DiffPage};
use super::layout::{self, MenuEntry, WebPage};
use super::{ServerState, access, index, locked, recorded, step, task};
use crate::report;

/// The parameters of a request to the web view, from its path and its query, by name.
type RequestParameters = HashMap<String, String>;

/// The static files: the path, content type and text of each.
const ASSETS: [(&str, &str, &str); 3] = [
    ("/style.css", "text/css", concat!(include_str!("../structured_text/style.css"), include_str!("style.css"))),
    ("/live.js", "text/javascript", include_str!("live.js")),
    ("/icon.svg", "image/svg+xml", include_str!("icon.svg")),
];

/// A request for a page of the web view or for its JSON: the request's parameters, and the server's shared state.
pub(super) struct PageRequest {
    pub server: Arc<ServerState>,
    parameters: RequestParameters,
}

/// Returns the router for all pages, assets and actions, behind the access check.
pub(super) fn router(server: Arc<ServerState>) -> Router {
    let pages = [
        page_and_json(
            "/",
            |it| locked(&it.server.overview_reader).read(&it.server.folder_context()?),
            |_, overview| index::page(overview),
        ),
        page_and_json(
            "/tasks/{task}",
            |it| it.server.task_details(it.task()),
            |it, task_details| task::page(&it.server, task_details),
        ),
        page_and_json("/tasks/{task}/diff", DiffPage::read, |it, diff_page| diff::page(&it.server, diff_page)),
        page_and_json(
            "/tasks/{task}/steps/{step}",
            |it| StepDetails::read(&it.server.pair(it.task())?, it.parameter("step").unwrap_or_default()),
            |it, shown| step::page(it.task(), shown),
        ),
        page_and_json(
            "/report",
            |it| {
                ProgressReport::read(
                    &it.server.folder_context()?,
                    Some(report::parse_since(it.parameter("since").unwrap_or(report::DEFAULT_SINCE))?),
                    None,
                )
            },
            |it, read| {
                layout::page_with_since_form(
                    MenuEntry::Report,
                    it.parameter("since").unwrap_or(report::DEFAULT_SINCE),
                    &report::of_progress(read),
                )
            },
        ),
        page_and_json(
            "/stats",
            |it| {
                HubStats::read(
                    it.server.folder_context()?.hub.as_ref(),
                    it.parameter("since").map(report::parse_since).transpose()?,
                    None,
                )
            },
            |it, stats| {
                layout::page_with_since_form(
                    MenuEntry::Stats,
                    it.parameter("since").unwrap_or_default(),
                    &report::of_stats(stats),
                )
            },
        ),
        page_and_json("/records", recorded::RecordQueryResult::read, recorded::RecordQueryResult::page),
        page_and_json(
            "/records/{id}",
            |it| RecordView::read(&it.server.folder_context()?, it.parameter("id").unwrap_or_default()),
            |_, view| recorded::page(view),
        ),
    ];
    let assets =
        ASSETS.map(|(path, kind, text)| Router::new().route(path, get(async move || with_content_type(kind, text))));
    pages
        .into_iter()
        .chain(assets)
        .fold(Router::new(), Router::merge)
        .route("/api/tasks/{task}/deeds", post(perform_action))
        .fallback(not_found)
        .layer(axum::middleware::from_fn_with_state(server.clone(), access::check_access))
        .with_state(server)
}

/// Returns two routes for the value that `read` gives: the page that `draw` makes of it at `path`, and its JSON at the
/// same path under `/api`.
fn page_and_json<T: Serialize + 'static>(
    path: &str,
    read: fn(&PageRequest) -> Result<T>,
    draw: fn(&PageRequest, &T) -> WebPage,
) -> Router<Arc<ServerState>> {
    let handler = |is_json: bool| {
        get(
            async move |State(server),
                        Path(parts): Path<RequestParameters>,
                        Query(mut parameters): Query<RequestParameters>,
                        headers: HeaderMap| {
                parameters.extend(parts);
                let request = PageRequest { server, parameters };
                on_blocking_thread(move || match read(&request) {
                    result if is_json => json(result),
                    Ok(value) => page_unless_cached(draw(&request, &value).html(), &headers),
                    Err(error) => error_response(&error),
                })
                .await
            },
        )
    };
    Router::new().route(path, handler(false)).route(&format!("/api{path}"), handler(true))
}

/// Performs the action in the request's JSON body on `task`, and answers with a message that says what happened.
async fn perform_action(State(server): State<Arc<ServerState>>, Path(task): Path<String>, body: Bytes) -> Response {
    let perform = move || {
        let action: ViewAction = serde_json::from_slice(&body).map_err(|error| {
            Error::new(ErrorCode::Usage, format!("the request is no deed: {error}"))
                .hint(r#"send one such as {"deed": "pause"}"#)
        })?;
        let _lock = locked(&server.action_lock);
        Ok(json!({ "message": action.perform(&server.machine, &server.pair(&task)?)? }))
    };
    on_blocking_thread(move || json(perform())).await
}

async fn not_found(uri: Uri) -> Response {
    let error = Error::new(ErrorCode::BadInput, "there is nothing at this address").hint("start at / or at /api/");
    let response = if uri.path().starts_with("/api") { json(Err::<(), _>(error)) } else { error_response(&error) };
    (StatusCode::NOT_FOUND, response).into_response()
}

/// Runs `work` on a thread of its own, since reading the hub and performing an action both block.
async fn on_blocking_thread(work: impl FnOnce() -> Response + Send + 'static) -> Response {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|_| StatusCode::SERVICE_UNAVAILABLE.into_response())
}

/// Returns a value or an error as a response in lyx's JSON envelope.
pub(super) fn json(result: Result<impl Serialize>) -> Response {
    let (status, object) = match result.and_then(sys::envelope::fields) {
        Ok(fields) => (StatusCode::OK, sys::envelope::build(fields, None)),
        Err(error) => (status_of(&error), sys::envelope::build(Default::default(), Some(&error))),
    };
    (status, axum::Json::<Value>(object)).into_response()
}

/// Returns an HTML page that shows `error`, with the matching HTTP status.
fn error_response(error: &Error) -> Response {
    (status_of(error), with_content_type("text/html", layout::error_page(error).html())).into_response()
}

/// Returns the page for a request that the access check has refused. On that page `live.js` asks again with the secret,
/// if this browser has stored it.
pub(super) fn access_denied_page(error: &Error) -> Response {
    let page = layout::error_page(error);
    let page = WebPage { content: maud::html! { div #locked { (page.content) } }, ..page };
    (status_of(error), with_content_type("text/html", page.html())).into_response()
}

/// Returns whether `path` is that of a static file, which is the same for every hub.
pub(super) fn is_an_asset(path: &str) -> bool {
    ASSETS.iter().any(|(known, ..)| *known == path)
}

/// Returns `page` with an ETag, or 304 Not Modified if the request says that the browser already has it.
fn page_unless_cached(page: String, headers: &HeaderMap) -> Response {
    let tag = format!("\"{}\"", sys::text::digest([&page]));
    if headers.get(header::IF_NONE_MATCH).is_some_and(|known| *known == *tag) {
        return StatusCode::NOT_MODIFIED.into_response();
    }
    ([(header::ETAG, tag)], with_content_type("text/html", page)).into_response()
}

fn with_content_type(kind: &str, text: impl IntoResponse) -> Response {
    ([(header::CONTENT_TYPE, format!("{kind}; charset=utf-8"))], text).into_response()
}

fn status_of(error: &Error) -> StatusCode {
    match error.code {
        ErrorCode::Usage | ErrorCode::BadInput => StatusCode::BAD_REQUEST,
        ErrorCode::NotAllowed => StatusCode::FORBIDDEN,
        ErrorCode::NoHub | ErrorCode::NoTask | ErrorCode::BadSlug => StatusCode::NOT_FOUND,
        ErrorCode::Io | ErrorCode::Git | ErrorCode::Damaged | ErrorCode::NewerFormat => {
            StatusCode::INTERNAL_SERVER_ERROR
        }
        _ => StatusCode::CONFLICT,
    }
}

impl PageRequest {
    /// Returns a parameter of the path or the query, or `None` if it is missing or empty.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Returns the task's name from the path.
    pub fn task(&self) -> &str {
        self.parameter("task").unwrap_or_default()
    }
}
