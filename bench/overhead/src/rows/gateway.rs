//! One chat request, sent straight to the model and through nginx, LiteLLM and Hivewright.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::ratio::{Ratio, Target};
use crate::hive::Hive;
use crate::load::{Chat, Form, INSTRUCTIONS, Load, ensure_recorded, instant_model};
use crate::model::Model;
use crate::options::Options;
use crate::peers;
use crate::process::Server;

const SATURATING: Load = Load { connections: 32, rate: None };
const SINGLE: Load = Load { connections: 1, rate: None };
/// The paced rate where there is no LiteLLM to take it from.
const LONE_RATE: u32 = 100;

/// The p99 in milliseconds under each load, and the requests a second at saturation.
struct Figures {
    per_second: f64,
    saturated: f64,
    single: f64,
    paced: f64,
}

struct LoadPlan<'a> {
    model: &'a Model,
    length: Duration,
    /// For each form. The first subject sets it to half of what it can serve.
    rates: [Option<u32>; 2],
}

impl LoadPlan<'_> {
    /// The figures for each form, and every reply's id.
    async fn run(
        &mut self,
        name: &str,
        server: Option<&Server>,
        chat: impl Fn(Form) -> Chat,
    ) -> Result<(Vec<Figures>, Vec<String>)> {
        let mut figures = Vec::new();
        let mut ids = Vec::new();
        let calls = self.model.calls();
        let cpu = || server.map_or(Ok(Duration::ZERO), Server::cpu);
        for (form, rate) in Form::BOTH.into_iter().zip(&mut self.rates) {
            let chat = chat(form);
            ids.extend(SATURATING.apply(&chat, self.length / 4).await?.ids);
            let mut apply = async |load: Load| {
                let before = cpu()?;
                let served = load.apply(&chat, self.length).await?;
                let count = served.ids.len() as f64;
                let [p50, p99] = [50, 99].map(|p| served.percentile_ms(p));
                let per_second = count / served.elapsed.as_secs_f64();
                let cpu_ms = cpu()?.saturating_sub(before).as_secs_f64() * 1000.0 / count;
                let form = form.name();
                let connections = load.connections;
                let pace = if load.rate.is_some() { "paced" } else { "flat out" };
                println!(
                    "{name:<10} {form:<8} {connections:>2} {pace:<8} {per_second:>7.0} a second  p50 {p50:>7.2} ms  \
                     p99 {p99:>7.2} ms  CPU {cpu_ms:>6.3} ms a request"
                );
                ids.extend(served.ids);
                anyhow::Ok((per_second, p99))
            };
            let (per_second, saturated) = apply(SATURATING).await?;
            let rate = *rate.get_or_insert((per_second / 2.0).ceil() as u32);
            let (_, single) = apply(SINGLE).await?;
            let (_, paced) = apply(Load { rate: Some(rate), ..SATURATING }).await?;
            figures.push(Figures { per_second, saturated, single, paced });
        }
        let calls = self.model.calls() - calls;
        ensure!(calls as usize == ids.len(), "{name} made {calls} model calls for {} replies", ids.len());
        Ok((figures, ids))
    }

    async fn hivewright(&mut self, options: &Options) -> Result<Vec<Figures>> {
        let hive = Hive::new(options, "")?.on(self.model);
        let hive = hive.with("HIVEWRIGHT_DATABASE_URL", options.database_url.as_deref());
        let hive = hive.install("", INSTRUCTIONS)?;
        let server = hive.serve()?;
        let chat = |form| Chat::with_skill(&hive, &server, form);
        let (figures, ids) = self.run("Hivewright", Some(&server), chat).await?;
        ensure_recorded(&hive, &server, &ids).await?;
        Ok(figures)
    }

    /// With no server, the requests go straight to the model.
    async fn peer(&mut self, name: &str, server: Option<Server>, key: &str) -> Result<Vec<Figures>> {
        let address = server.as_ref().map_or(self.model.address, |server| server.address);
        Ok(self.run(name, server.as_ref(), |form| Chat::new(address, key, "scripted", form)).await?.0)
    }
}

fn ratios(form: Form, [ours, litellm, nginx, direct]: [&Figures; 4], rate: u32) -> [Ratio; 4] {
    let form = form.name();
    let latency = |load: &str, p99: fn(&Figures) -> f64| {
        let [ours, litellm, nginx] = [ours, litellm, nginx].map(|subject| p99(subject) - p99(direct));
        Ratio {
            work: format!("Gateway, {form}: share of the added p99, {load}"),
            ours: format!("{ours:.2} ms"),
            against: format!("LiteLLM, {litellm:.1} ms (nginx, {nginx:.2})"),
            result: ours / litellm,
            target: Target::AtMost(0.1),
        }
    };
    let throughput = Ratio {
        work: format!("Gateway, {form}: times the requests a second"),
        ours: format!("{:.0}", ours.per_second),
        against: format!("LiteLLM, {:.0} (nginx, {:.0})", litellm.per_second, nginx.per_second),
        result: ours.per_second / litellm.per_second,
        target: Target::AtLeast(20.0),
    };
    [
        throughput,
        latency("1 connection", |figures| figures.single),
        latency("32 connections", |figures| figures.saturated),
        latency(&format!("{rate} a second"), |figures| figures.paced),
    ]
}

fn share_of_nginx(options: &Options, ours: &Figures, nginx: &Figures) -> Ratio {
    let (store, target) = if options.database_url.is_some() { ("PostgreSQL", 0.1) } else { ("SQLite", 0.2) };
    Ratio {
        work: format!("Gateway, plain, on {store}: share of nginx's requests a second"),
        ours: format!("{:.0}", ours.per_second),
        against: format!("nginx, {:.0}", nginx.per_second),
        result: ours.per_second / nginx.per_second,
        target: Target::AtLeast(target),
    }
}

pub(crate) async fn measure(options: &Options) -> Result<Vec<Ratio>> {
    let seconds = options.seconds.unwrap_or(options.size(if options.alone { 2 } else { 8 }, 1));
    let model = instant_model()?;
    let has_litellm = !options.alone && !options.no_litellm;
    let rates = [(!has_litellm).then_some(LONE_RATE); 2];
    let mut plan = LoadPlan { model: &model, length: Duration::from_secs(seconds.into()), rates };
    let folder = options.scratch()?;
    let key = format!("sk-{:032x}", fastrand::u128(..));
    let litellm =
        match has_litellm.then(|| peers::litellm(options, folder.path(), &model, &key)).transpose()? {
            Some(server) => Some(plan.peer("LiteLLM", Some(server), &key).await?),
            None => None,
        };
    let ours = plan.hivewright(options).await?;
    if options.alone {
        return Ok(Vec::new());
    }
    let nginx = plan.peer("nginx", Some(peers::nginx(options, folder.path(), &model)?), &key).await?;
    let mut all = vec![share_of_nginx(options, &ours[0], &nginx[0])];
    if let Some(litellm) = litellm {
        let direct = plan.peer("direct", None, &key).await?;
        for (n, form) in Form::BOTH.into_iter().enumerate() {
            all.extend(ratios(
                form,
                [&ours[n], &litellm[n], &nginx[n], &direct[n]],
                plan.rates[n].unwrap_or_default(),
            ));
        }
    }
    Ok(all)
}
