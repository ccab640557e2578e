//! The sample `diagnose.toml` and the reference keep up with the settings that exist.

use record::Settings;

const SAMPLE: &str = include_str!("../../packaging/diagnose.toml");
const REFERENCE: &str = include_str!("../../docs/settings.md");

#[test]
fn the_sample_changes_nothing_and_each_line_works_uncommented() {
    assert_eq!(Settings::parse(SAMPLE), (Settings::default(), vec![]));
    let lines = SAMPLE.lines().filter(|line| !line.starts_with("# "));
    let (settings, problems) =
        Settings::parse(&lines.map(|line| line.replacen('#', "", 1) + "\n").collect::<String>());
    assert_eq!(problems, [""; 0]);
    assert!(!settings.site.advice.is_empty());
    assert!(settings.site.advice.keys().all(|id| id.parse::<diagnosis::Cause>().is_ok()));
}

#[test]
fn every_setting_is_in_the_sample_and_the_reference() {
    let (_, problems) = Settings::parse("x = 1");
    let keys = problems[0].split_once("there are: ").unwrap().1.split_once(')').unwrap().0;
    for key in keys.split(", ") {
        assert!(
            [format!("#{key} = "), format!("#[{key}]")].iter().any(|line| SAMPLE.contains(line)),
            "{key}"
        );
        assert!(
            [format!("\n`{key}`\n"), format!("\n`[{key}]`\n")].iter().any(|term| REFERENCE.contains(term)),
            "{key}"
        );
    }
}
