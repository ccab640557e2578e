//! Finds and reads the diagnosis files that the Epilog wrote.

mod parse;

use crate::page::{Answer, Page};
use crate::site::Site;
use crate::trouble::{Kind, Trouble};
use diagnosis::Diagnosis;
use diagnosis::text::{clean, quote_path};
use gather::job_files::{JobFiles, Patterns};
use gather::slurm::JobRecord;
use record::{Millis, Timestamp};
use serde_json::{Value, json};
use std::fs::Metadata;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// A file server's clock may differ from the controller's by this much.
const SKEW: Millis = Millis::minutes(10);

pub struct File {
    pub path: PathBuf,
    text: String,
    /// As far as the text goes.
    pub diagnosis: Diagnosis,
    pub modified: Timestamp,
    /// What has been learned since it was written.
    pub since: Vec<String>,
    pub cancelled_by: Option<String>,
}

#[derive(Default)]
pub struct Search {
    pub file: Option<File>,
    /// The file of an attempt before the job's last.
    pub earlier: Option<File>,
    pub places: Vec<PathBuf>,
    /// A sentence for each file that is there but cannot be used.
    pub problems: Vec<String>,
}

/// Slurm's paths first, then those that do not depend on the job.
pub fn places(site: &Site, record: &JobRecord) -> Vec<PathBuf> {
    let files = JobFiles::of(&crate::finished::facts(record), &Patterns::default());
    let mut places = files.places(record.job.work_dir.as_deref(), None, None);
    for place in site.general_places(record.uid) {
        if !places.contains(&place) {
            places.push(place);
        }
    }
    places
}

pub fn of_job(site: &Site, record: &JobRecord) -> Search {
    search(&places(site, record), &record.job.id.to_string(), Some(record))
}

pub fn search(places: &[PathBuf], id: &str, record: Option<&JobRecord>) -> Search {
    let mut search = Search { places: places.to_vec(), ..Search::default() };
    for path in places.iter().map(|place| place.join(format!("job-{id}.diagnosis"))) {
        let (file, metadata) = match File::read(&path) {
            Ok(found) => found,
            Err(error) => {
                // A folder that is closed to us says nothing about the file.
                if path.exists() {
                    search.problems.push(format!("{} cannot be read: {}.", path.display(), reason(&error)));
                }
                continue;
            }
        };
        let Some(job) = file.diagnosis.job.as_ref().filter(|job| job.id == id) else { continue };
        let older_than = |time: Option<Timestamp>| time.is_some_and(|time| time.since(file.modified) > SKEW);
        match record {
            // In a shared folder, anybody could have put a file of that name.
            Some(record) if record.uid.is_some_and(|uid| uid != metadata.uid() && metadata.uid() != 0) => {
                search
                    .problems
                    .push(format!("{} was passed over: it is not the job's owner's.", path.display()));
            }
            Some(record) if job.attempt <= record.job.restarts || !record.got_nodes() => {
                search.earlier = search.earlier.or(Some(file).filter(|_| record.job.restarts > 0));
            }
            // Job ids come round again, and two clusters may share a folder.
            Some(record) if older_than(record.start) => {}
            _ => {
                search.file = Some(file);
                break;
            }
        }
    }
    search
}

fn reason(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::Other | io::ErrorKind::InvalidData => error.to_string(),
        io::ErrorKind::NotFound => "there is no such file".into(),
        kind => kind.to_string(),
    }
}

/// A file may have been edited, so each of its lines is cleaned.
fn read_text(path: &Path) -> io::Result<(String, Metadata)> {
    let file = gather::logs::open_regular(path)?;
    let (mut bytes, metadata) = (vec![], file.metadata()?);
    file.take(1 << 20).read_to_end(&mut bytes)?;
    Ok((String::from_utf8_lossy(&bytes).lines().map(|line| clean(line) + "\n").collect(), metadata))
}

impl File {
    fn read(path: &Path) -> io::Result<(Self, Metadata)> {
        let (text, metadata) = read_text(path)?;
        let from_json =
            || serde_json::from_str::<Diagnosis>(&text).ok().filter(|diagnosis| diagnosis.format > 0);
        let (diagnosis, text) = match parse::diagnosis(&text) {
            Some(diagnosis) => (diagnosis, text),
            None => {
                let diagnosis =
                    from_json().ok_or(io::Error::new(io::ErrorKind::InvalidData, "it is not a diagnosis"))?;
                let text = diagnosis.to_string().lines().map(|line| clean(line) + "\n").collect();
                (diagnosis, text)
            }
        };
        let modified = metadata.modified()?.into();
        Ok((
            Self { path: path.into(), text, diagnosis, modified, since: vec![], cancelled_by: None },
            metadata,
        ))
    }

    /// The file that an argument names.
    pub fn named(path: &Path) -> Result<Self, Trouble> {
        let name = quote_path(path);
        let sentence = match Self::read(path) {
            Ok((file, _)) => return Ok(file),
            Err(error) if error.kind() != io::ErrorKind::InvalidData => {
                format!("{name} cannot be read: {}.", reason(&error))
            }
            Err(_) if read_text(path).is_ok_and(|(text, _)| text.starts_with("#!")) => {
                format!("{name} is a script and not a diagnosis; to check it, run: sdiagnose check {name}")
            }
            Err(_) => format!("{name} is not a diagnosis; if it is a log, run: sdiagnose log {name}"),
        };
        Err(Trouble::new(Kind::BadInput, sentence))
    }

    /// The JSON that was written with this text, which has what the text leaves out.
    fn own_json(&self) -> Option<Value> {
        let is_json = self.path.extension().is_some_and(|extension| extension == "json");
        let mut path = self.path.clone().into_os_string();
        path.push(if is_json { "" } else { ".json" });
        let value: Value = serde_json::from_str(&read_text(path.as_ref()).ok()?.0).ok()?;
        let attempt = self.diagnosis.job.as_ref().map(|job| job.attempt);
        (value["summary"] == self.diagnosis.summary && value["job"]["attempt"] == json!(attempt))
            .then_some(value)
    }

    pub fn answer(self) -> Answer {
        let own = self.own_json();
        let source = if own.is_some() { "json-file" } else { "text-file" };
        let mut json = own.unwrap_or_else(|| json!(self.diagnosis));
        json["kind"] = "diagnosis".into();
        json["source"] = source.into();
        json["file"] = self.path.to_string_lossy().into();
        json["cancelled_by"] = json!(self.cancelled_by);
        if let Some(notes) = json["notes"].as_array_mut() {
            notes.extend(self.since.iter().map(|note| json!(note)));
        }
        let mut page = Page::default();
        page.section("Since this was written").paragraphs(&self.since);
        Answer { text: self.text + &page.finish(), json }
    }
}
