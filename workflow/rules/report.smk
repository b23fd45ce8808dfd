# A rule that writes to fixed paths has a `stamp` for its settings and code. When they change, this
# rule removes what was written before. It has no message, since the user did not ask for it.
rule withdraw_outdated:
    output:
        "results/work/current/{part}/{key}",
    log:
        "results/work/logs/withdraw-{part}-{key}.log",
    priority: lambda wildcards: 10**7 if whole_study(wildcards) else 0
    localrule: True
    conda:
        "../../envs/simlib.yaml"
    params:
        study=whole_study,
    script:
        "../../scripts/withdraw_outdated.py"


rule report_page:
    input:
        sections=plan.figures,
        stamp=plan.stamp,
    output:
        report("results/report.html", caption="../report/page.rst", category="Report"),
    log:
        "results/work/logs/report.log",
    localrule: True
    conda:
        "../../envs/simlib.yaml"
    params:
        settings=plan.study.plain(),
    message:
        "Writing the report"
    script:
        "../../scripts/report_page.py"


plan.publish("report", rules.report_page.output)
