//! The rows that a student is fitted and tested on: a skill's labelled cases, and its model's recorded answers.

use std::collections::{BTreeMap, HashMap, HashSet};

use hivewright_core::Digest;
use hivewright_core::budget::Usd;
use hivewright_core::case::{Case, Split};
use hivewright_core::grouping::{self, Member, by_group};
use hivewright_core::retrieval::key;
use hivewright_core::skill::Skill;
use hivewright_core::student::Student;
use hivewright_store::{RecordedAnswer, Store, StudentRecord};

use crate::Result;
use crate::blocking::on_thread;

/// The latest versions are searched for those that ask the model the same as the live one.
const VERSIONS_READ: usize = 50;
/// More groups would tighten a proof by little. Recorded answers past the first number are fitted on instead.
const MOST_RECORDED_HELD_OUT: usize = 3000;
const MOST_HELD_OUT: usize = 10_000;
/// No end user stands for more than one in this many held-out groups.
const LEAST_USERS: usize = 20;
/// A model whose agreement with a student is this far below the labels' would teach it other answers.
const MOST_DISSENT: f64 = 0.15;

#[derive(Debug, Clone)]
pub(crate) struct Row {
    pub(crate) case: Case,
    /// Its answer is the model's, and not a label.
    pub(crate) is_recorded: bool,
    /// It stands for the traffic. One that a student passed on does so only if it would have been audited otherwise.
    pub(crate) is_fair: bool,
    user: Option<u64>,
    /// The split of its stored case, if it has one.
    stored: Option<Split>,
}

/// Whose answers a student is to agree with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Teacher {
    /// A case's label where there is one, and otherwise the model's recorded answer.
    Both,
    /// For a model that is often wrong.
    Labels,
    /// It learns from both, and is proved on recorded answers alone. After a drift, older labels say nothing about
    /// the traffic as it is now.
    Model,
}

impl Teacher {
    /// For a student that has been replayed, and for its successors.
    pub(crate) fn of(student: &Student, record: &StudentRecord) -> Self {
        let bar = record.audit_bar.map(f64::from);
        match bar.zip(student.agreement) {
            Some((bar, promise)) if bar < promise - MOST_DISSENT => Self::Labels,
            _ if record.withdrawal.is_some() => Self::Model,
            _ => Self::Both,
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Rows {
    /// Labelled ones first, then the newest.
    pub(crate) fitting: Vec<Row>,
    /// In an order that their text alone decides. The first row of each group is fair, and stands for it.
    pub(crate) held_out: Vec<Vec<Row>>,
    /// The mean cost of a recorded answer.
    pub(crate) model_cost: Usd,
    /// Recorded answers that were left out, by the other model that gave them.
    pub(crate) of_other_models: BTreeMap<String, usize>,
}

impl Rows {
    /// `live` is served by `model`, and `audit_share` of its student's answers are audited.
    pub(crate) async fn of(
        store: &Store,
        live: &Skill,
        model: &str,
        audit_share: f64,
        teacher: Teacher,
    ) -> Result<Self> {
        let name = &live.name;
        let prompt = live.without_student();
        let mut versions = Vec::new();
        for version in store.history(name).await?.iter().rev().take(VERSIONS_READ) {
            if teacher != Teacher::Labels && store.skill(&version.digest).await?.without_student() == prompt {
                versions.push(version.version);
            }
        }
        // What the model said before a drift may no longer be what it would say.
        let since = store.last_withdrawal(name).await?.unwrap_or_default();
        let recorded = store.recorded_answers(name, &versions, since).await?;
        let (recorded, others): (Vec<_>, Vec<_>) = recorded.into_iter().partition(|it| it.model == model);
        let mut rows = Self::default();
        others.into_iter().for_each(|other| *rows.of_other_models.entry(other.model).or_default() += 1);
        let cost = recorded.iter().fold(0_u64, |sum, answer| sum.saturating_add(answer.cost_usd.0));
        rows.model_cost = Usd(cost / recorded.len().max(1) as u64);
        let cases = store.cases(name, None).await?;
        on_thread(move || rows.split(placed(cases, recorded, audit_share), teacher)).await
    }

    pub(crate) fn len(&self) -> usize {
        self.fitting.len() + self.held_out.iter().map(Vec::len).sum::<usize>()
    }

    fn split(mut self, rows: Vec<Row>, teacher: Teacher) -> Self {
        // A recorded answer can link a held-out case to a search case. Then nothing but search cases is used of them.
        let has_held_out = rows.iter().filter(|row| row.stored == Some(Split::HeldOut));
        let has_held_out = HashSet::<Digest>::from_iter(has_held_out.map(|row| row.case.group_id()));
        let rows = rows.into_iter().filter(|row| row.case.expected.is_some());
        let (held_out, search): (Vec<_>, Vec<_>) = rows.partition(|row| row.case.split() == Split::HeldOut);
        let may_fit =
            |row: &Row| row.stored == Some(Split::Search) || !has_held_out.contains(&row.case.group_id());
        self.fitting.extend(search.into_iter().filter(may_fit));

        let can_prove = |row: &Row| row.is_fair && (row.is_recorded || teacher != Teacher::Model);
        let draw = |row: &Row| Digest::of_parts(["proof", &row.case.input.full_text()]);
        let mut groups = by_group(held_out, |row| row.case.group_id());
        groups.iter_mut().for_each(|group| group.sort_by_cached_key(|row| (!can_prove(row), draw(row))));
        groups.sort_by_cached_key(|group| group[0].case.group_id());
        let provable = groups.iter().filter(|group| can_prove(&group[0])).count();
        let most_of_a_user = provable.min(MOST_RECORDED_HELD_OUT).div_ceil(LEAST_USERS);
        let mut of_user: HashMap<u64, usize> = HashMap::new();
        for group in groups {
            let is_stored = has_held_out.contains(&group[0].case.group_id());
            let most = if is_stored { MOST_HELD_OUT } else { MOST_RECORDED_HELD_OUT };
            let has_a_say =
                |user| *of_user.entry(user).and_modify(|count| *count += 1).or_insert(1) <= most_of_a_user;
            if can_prove(&group[0]) && self.held_out.len() < most && group[0].user.is_none_or(has_a_say) {
                self.held_out.push(group);
            } else if !is_stored {
                self.fitting.extend(group);
            }
        }
        self
    }
}

/// A row for each case, and for each input that the model has answered and no case labels, each in its group.
fn placed(cases: Vec<Case>, recorded: Vec<RecordedAnswer>, audit_share: f64) -> Vec<Row> {
    let of_case = |mut case: Case| {
        let stored = Some(case.split());
        // An untrusted role's label may serve as proof, and nothing learns from it.
        case.expected.take_if(|_| case.private && stored == Some(Split::Search));
        Row { case, is_recorded: false, is_fair: true, user: None, stored }
    };
    let mut rows = Vec::from_iter(cases.into_iter().map(of_case));
    let labelled = rows.iter().filter(|row| row.case.expected.is_some());
    let mut known = HashSet::<String>::from_iter(labelled.map(|row| key(&row.case.input)));
    let of_answer = |RecordedAnswer { input, answer, user, episode, lot, .. }| Row {
        case: Case { input, expected: Some(answer), group: episode, ..Case::default() },
        is_recorded: true,
        is_fair: lot.is_none_or(|lot| lot < audit_share),
        user,
        stored: None,
    };
    let stored = rows.len();
    rows.extend(recorded.into_iter().filter(|answer| known.insert(key(&answer.input))).map(of_answer));
    if rows.len() == stored {
        return rows;
    }
    // Users are not joined: through near-copies among their many requests, they would all become one group.
    let member = |row: &mut Row| {
        let mut case = std::mem::take(&mut row.case);
        case.group = row.stored.map(|_| case.group_id().to_string()).or(case.group);
        Member { case, user: None, split: row.stored }
    };
    let members = Vec::from_iter(rows.iter_mut().map(member));
    let placements = grouping::place(&members);
    for (row, (member, placement)) in rows.iter_mut().zip(members.into_iter().zip(placements)) {
        row.case = Case { placement: Some(placement), ..member.case };
    }
    rows
}
