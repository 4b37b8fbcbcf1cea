//! Each address, with what is read for it and how that is drawn.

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
use status::history::Shown;
use steering::view_action::Deed;
use sys::{Error, ErrorCode, Result};
use view_models::{RecordView, Report, Stats};

use super::chrome::{self, Page};
use super::diff::{self, Excerpt};
use super::{Site, guard, index, locked, recorded, step, task};
use crate::report;

type Fields = HashMap<String, String>;

const ASSETS: [(&str, &str, &str); 3] = [
    ("/style.css", "text/css", concat!(include_str!("../sheet/style.css"), include_str!("style.css"))),
    ("/live.js", "text/javascript", include_str!("live.js")),
    ("/icon.svg", "image/svg+xml", include_str!("icon.svg")),
];

/// The parts of a request's path, and its query.
pub(super) struct Asked {
    pub site: Arc<Site>,
    fields: Fields,
}

pub(super) fn router(site: Arc<Site>) -> Router {
    let pages = [
        twins("/", |it| locked(&it.site.lookout).look(&it.site.place()?), |_, overview| index::page(overview)),
        twins("/tasks/{task}", |it| it.site.subject(it.task()), |it, subject| task::page(&it.site, subject)),
        twins("/tasks/{task}/diff", Excerpt::read, |it, excerpt| diff::page(&it.site, excerpt)),
        twins(
            "/tasks/{task}/steps/{step}",
            |it| Shown::read(&it.site.pair(it.task())?, it.field("step").unwrap_or_default()),
            |it, shown| step::page(it.task(), shown),
        ),
        twins(
            "/report",
            |it| {
                Report::read(
                    &it.site.place()?,
                    Some(report::since(it.field("since").unwrap_or(report::USUAL_SPAN))?),
                    None,
                )
            },
            |it, read| {
                chrome::looking_back("Report", it.field("since").unwrap_or(report::USUAL_SPAN), &report::of(read))
            },
        ),
        twins(
            "/stats",
            |it| Stats::read(it.site.place()?.hub.as_ref(), it.field("since").map(report::since).transpose()?, None),
            |it, stats| chrome::looking_back("Stats", it.field("since").unwrap_or_default(), &report::of_stats(stats)),
        ),
        twins("/records", recorded::Listing::read, recorded::Listing::page),
        twins(
            "/records/{id}",
            |it| RecordView::read(&it.site.place()?, it.field("id").unwrap_or_default()),
            |_, view| recorded::page(view),
        ),
    ];
    let assets = ASSETS.map(|(path, kind, text)| Router::new().route(path, get(async move || typed(kind, text))));
    pages
        .into_iter()
        .chain(assets)
        .fold(Router::new(), Router::merge)
        .route("/api/tasks/{task}/deeds", post(act))
        .fallback(unknown)
        .layer(axum::middleware::from_fn_with_state(site.clone(), guard::guard))
        .with_state(site)
}

/// A page, and the JSON of the same value under `/api`.
fn twins<T: Serialize + 'static>(
    path: &str,
    read: fn(&Asked) -> Result<T>,
    draw: fn(&Asked, &T) -> Page,
) -> Router<Arc<Site>> {
    let handler = |is_json: bool| {
        get(
            async move |State(site),
                        Path(parts): Path<Fields>,
                        Query(mut fields): Query<Fields>,
                        headers: HeaderMap| {
                fields.extend(parts);
                let asked = Asked { site, fields };
                aside(move || match read(&asked) {
                    result if is_json => json(result),
                    Ok(value) => unless_known(draw(&asked, &value).html(), &headers),
                    Err(error) => failure(&error),
                })
                .await
            },
        )
    };
    Router::new().route(path, handler(false)).route(&format!("/api{path}"), handler(true))
}

async fn act(State(site): State<Arc<Site>>, Path(task): Path<String>, body: Bytes) -> Response {
    let perform = move || {
        let deed: Deed = serde_json::from_slice(&body).map_err(|error| {
            Error::new(ErrorCode::Usage, format!("the request is no deed: {error}"))
                .hint(r#"send one such as {"deed": "pause"}"#)
        })?;
        let _acting = locked(&site.acting);
        Ok(json!({ "message": deed.perform(&site.machine, &site.pair(&task)?)? }))
    };
    aside(move || json(perform())).await
}

async fn unknown(uri: Uri) -> Response {
    let error = Error::new(ErrorCode::BadInput, "there is nothing at this address").hint("start at / or at /api/");
    let response = if uri.path().starts_with("/api") { json(Err::<(), _>(error)) } else { failure(&error) };
    (StatusCode::NOT_FOUND, response).into_response()
}

/// Reading and acting block, so each has a thread.
async fn aside(work: impl FnOnce() -> Response + Send + 'static) -> Response {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|_| StatusCode::SERVICE_UNAVAILABLE.into_response())
}

pub(super) fn json(result: Result<impl Serialize>) -> Response {
    let (status, object) = match result.and_then(sys::envelope::fields) {
        Ok(fields) => (StatusCode::OK, sys::envelope::build(fields, None)),
        Err(error) => (status_of(&error), sys::envelope::build(Default::default(), Some(&error))),
    };
    (status, axum::Json::<Value>(object)).into_response()
}

fn failure(error: &Error) -> Response {
    (status_of(error), typed("text/html", chrome::failure(error).html())).into_response()
}

/// The page for a request that is refused. `live.js` asks again with the secret, if this browser has that.
pub(super) fn refusal(error: &Error) -> Response {
    let page = chrome::failure(error);
    let page = Page { content: maud::html! { div #locked { (page.content) } }, ..page };
    (status_of(error), typed("text/html", page.html())).into_response()
}

/// Whether `path` is that of a file which is the same for every hub.
pub(super) fn is_an_asset(path: &str) -> bool {
    ASSETS.iter().any(|(known, ..)| *known == path)
}

fn unless_known(page: String, headers: &HeaderMap) -> Response {
    let tag = format!("\"{}\"", sys::text::digest([&page]));
    if headers.get(header::IF_NONE_MATCH).is_some_and(|known| *known == *tag) {
        return StatusCode::NOT_MODIFIED.into_response();
    }
    ([(header::ETAG, tag)], typed("text/html", page)).into_response()
}

fn typed(kind: &str, text: impl IntoResponse) -> Response {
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

impl Asked {
    pub fn field(&self, name: &str) -> Option<&str> {
        self.fields.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn task(&self) -> &str {
        self.field("task").unwrap_or_default()
    }
}
