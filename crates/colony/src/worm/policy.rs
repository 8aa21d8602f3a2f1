//! Runs a strategy's script. It is given only numbers and operators' names, and has nothing but arithmetic to call.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use hivewright_core::skill::delta::Operator;
use hivewright_core::text::one_line;
use hivewright_core::{Invalid, invalid};
use rhai::packages::{
    ArithmeticPackage, BasicArrayPackage, BasicIteratorPackage, BasicMapPackage, BasicMathPackage,
    LogicPackage, Package,
};
use rhai::{Array, Dynamic, Engine, FnAccess, Module, OptimizationLevel, Scope};
use serde::Serialize;

/// The most items that a function is given.
pub(super) const MAX_ITEMS: usize = 64;
const MAX_OPERATIONS: u64 = 100_000;
/// Operations on large values are slow, so their count alone does not bound the time.
const MAX_TIME: Duration = Duration::from_secs(5);
/// Enough for the most deeply nested value that the other limits allow.
const STACK_BYTES: usize = 256 << 20;
/// The engine has none of these. They are refused by name too, since a sample need not reach every branch.
const FORBIDDEN_WORDS: [&str; 10] =
    ["import", "export", "eval", "sleep", "print", "debug", "timestamp", "exit", "Fn", "curry"];

/// Rhai's core package is left out: it can sleep.
static LIBRARY: LazyLock<[Arc<Module>; 6]> = LazyLock::new(|| {
    [
        ArithmeticPackage::new().as_shared_module(),
        LogicPackage::new().as_shared_module(),
        BasicMathPackage::new().as_shared_module(),
        BasicIteratorPackage::new().as_shared_module(),
        BasicArrayPackage::new().as_shared_module(),
        BasicMapPackage::new().as_shared_module(),
    ]
});

/// What a policy's function weighs.
pub(super) trait Item: Serialize + Sync {
    const FUNCTION: &str;
}

#[derive(Serialize)]
pub(super) struct ParentItem {
    pub(super) score: f64,
    pub(super) cases: usize,
    pub(super) gain: f64,
    pub(super) children: usize,
    pub(super) best_on: usize,
    pub(super) on_front: bool,
    pub(super) room: usize,
    pub(super) is_live: bool,
}

#[derive(Serialize)]
pub(super) struct FailureItem {
    pub(super) score: f64,
    pub(super) length: usize,
    pub(super) commented: bool,
    /// Earlier failures that have the same right answer.
    pub(super) repeats: usize,
    /// Archived variants that fail it too.
    pub(super) missed_by: usize,
}

/// An operator's record, over every skill.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct OperatorRecord {
    pub name: Operator,
    pub tried: usize,
    pub wins: usize,
    /// The mean lead of its variants over their parents.
    pub lift: f64,
}

impl Item for ParentItem {
    const FUNCTION: &str = "parents";
}

impl Item for FailureItem {
    const FUNCTION: &str = "failures";
}

impl Item for OperatorRecord {
    const FUNCTION: &str = "operators";
}

const FUNCTIONS: [&str; 3] = [ParentItem::FUNCTION, FailureItem::FUNCTION, OperatorRecord::FUNCTION];

fn engine() -> Engine {
    let mut engine = Engine::new_raw();
    let started = Instant::now();
    for module in LIBRARY.iter() {
        engine.register_global_module(module.clone());
    }
    engine
        .set_optimization_level(OptimizationLevel::None)
        .set_max_operations(MAX_OPERATIONS)
        .set_max_call_levels(16)
        .set_max_expr_depths(64, 64)
        .set_max_functions(64)
        .set_max_variables(128)
        .set_max_string_size(4096)
        .set_max_array_size(1024)
        .set_max_map_size(2048)
        .set_fail_on_invalid_map_property(true)
        .disable_symbol("eval")
        // What is curried into a function counts towards no limit of size.
        .disable_symbol("curry")
        .on_progress(move |_| (started.elapsed() > MAX_TIME).then_some(Dynamic::UNIT));
    engine
}

fn call<T: Item>(script: &str, items: &[T]) -> Result<Vec<f64>, Box<dyn std::error::Error + Send + Sync>> {
    let engine = engine();
    let ast = engine.compile(script)?;
    let is_stray = |name: &str| !FUNCTIONS.contains(&name) && !name.starts_with("anon$");
    if let Some(stray) = ast.iter_functions().find(|it| it.access == FnAccess::Public && is_stray(it.name)) {
        return Err(
            format!("{} is none of {}; mark a helper `private`", stray.name, FUNCTIONS.join(", ")).into()
        );
    }
    let weights: Array = engine
        .call_fn(&mut Scope::new(), &ast, T::FUNCTION, (rhai::serde::to_dynamic(items)?,))
        .map_err(|error| match *error {
            rhai::EvalAltResult::ErrorTerminated(..) => {
                format!("it took over {} seconds", MAX_TIME.as_secs())
            }
            other => other.to_string(),
        })?;
    let number = |weight: &Dynamic| weight.as_float().or(weight.as_int().map(|whole| whole as f64)).ok();
    let weights = weights.iter().map(|weight| number(weight).filter(|it| it.is_finite() && *it >= 0.0));
    let weights = weights.collect::<Option<Vec<f64>>>().filter(|weights| weights.len() == items.len());
    Ok(weights.ok_or("it must return one number of zero or more for each item")?)
}

/// The script's weight for each of `items`.
pub(super) fn weigh<T: Item>(script: &str, items: &[T]) -> Result<Vec<f64>, Invalid> {
    let weights = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        thread
            .spawn_scoped(scope, || call(script, items))?
            .join()
            .unwrap_or_else(|_| Err("it crashed".into()))
    });
    weights
        .map_err(|error| invalid!("policy.rhai, in {}: {}", T::FUNCTION, one_line(&error.to_string(), 300)))
}

/// Positions by falling weight, without those of no weight. Equals keep their order.
pub(super) fn ranked(weights: &[f64]) -> Vec<usize> {
    let mut positions: Vec<usize> = (0..weights.len()).filter(|&position| weights[position] > 0.0).collect();
    positions.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
    positions
}

/// Calls every function on samples of the smallest and the largest size.
pub(super) fn try_out(script: &str) -> Result<(), Invalid> {
    let code = script.lines().filter_map(|line| line.split("//").next());
    let mut words = code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_'));
    if let Some(word) = words.find(|word| FORBIDDEN_WORDS.contains(word)) {
        return Err(invalid!("policy.rhai uses `{word}`, which is forbidden: a script can only calculate"));
    }
    let parent = |n: usize| ParentItem {
        score: (n % 5) as f64 / 4.0,
        cases: 8 << (n % 3),
        gain: (n % 5) as f64 / 4.0 - if n == 0 { 0.0 } else { 0.25 },
        children: n % 4,
        best_on: n % 3,
        on_front: n % 3 == 1,
        room: 3 - n % 4,
        is_live: n == 0,
    };
    let failure = |n: usize| FailureItem {
        score: (n % 2) as f64 / 2.0,
        length: 1 + 40 * n,
        commented: n % 3 == 1,
        repeats: n / 4,
        missed_by: n % 5,
    };
    for size in [1, MAX_ITEMS] {
        weigh(script, &Vec::from_iter((0..size).map(parent)))?;
        weigh(script, &Vec::from_iter((0..size).map(failure)))?;
        let record =
            |name| OperatorRecord { name, tried: size - 1, wins: size / 2, lift: (size / 2) as f64 / 100.0 };
        weigh(script, &Operator::ALL.map(record))?;
    }
    Ok(())
}
