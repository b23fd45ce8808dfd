# Only the stamp of the current settings exists, so going back to earlier ones is a change too.
rule stamp:
    output:
        "results/work/current/{section}/{key}",
    log:
        "results/work/logs/stamp-{section}-{key}.log",
    localrule: True
    conda:
        "../../envs/simlib.yaml"
    message:
        "Noting the settings of {wildcards.section}"
    shell:
        'rm -f "$(dirname {output:q})"/* 2>{log:q} && touch {output:q}'


rule report_page:
    input:
        sections=plan.sections,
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
