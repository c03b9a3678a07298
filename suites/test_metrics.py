"""Do the design's own figures, such as an error or a PSNR, keep their limits and their level?"""


def test_metrics(judge_metrics):
    judge_metrics()


def test_metrics_regression(judge_metrics_history):
    judge_metrics_history()
